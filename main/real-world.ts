import { join, resolve } from 'node:path';
import { commandCi, commandSmoke } from '../activities/checks/command.ts';
import { Shell } from '../activities/commands/shell.ts';
import { Branch } from '../activities/git/branch.ts';
import { Mirror } from '../activities/git/mirror.ts';
import { Manifest } from '../activities/manifest/manifest.ts';
import { consoleSink, type Sink } from '../activities/notify/sink.ts';
import { webhookSink } from '../activities/notify/webhook.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { commandTarget } from '../activities/targets/command.ts';
import type { RepositoryConfig } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';
import { remembered } from '../domain/serial.ts';
import type { World } from '../supervisor/kinds/release/world.ts';
import type { Credentials } from './credentials.ts';
import type { Installation } from './installation.ts';

/** Git's own rule: with a colon before any slash it is a URL or host:path. */
export const isRemote = (url: string): boolean => /^[^/]*:/.test(url);

export function realWorlds(
  { folder, stateDir, config }: Installation,
  credentials: Credentials,
  sandbox: Pick<Sandbox, 'run'>,
): Map<string, World> {
  const { secrets } = credentials;
  const mirrors = new Map<string, Mirror>();
  const branches = new Map<string, Branch>();

  const worlds = [...config.services].map(([name, service]): [string, World] => {
    const branchOf = (repository: RepositoryConfig) => {
      const written = credentials.url(repository.url, `services.${name}.repository`);
      const url = isRemote(written) ? written : resolve(folder, written);
      const mirror = remembered(mirrors, url, () => new Mirror(url, join(stateDir, 'repos')));
      return remembered(
        branches,
        `${url} ${repository.branch}`,
        () => new Branch(mirror, repository.branch, secrets.redact),
      );
    };
    const source = branchOf(service.repository);
    const shell = new Shell(source.mirror, join(stateDir, 'work', name), sandbox, secrets);
    const sites = service.environments.map((environment) => {
      const { manifest: place, image = '', smoke } = environment;
      const manifest =
        place &&
        new Manifest(branchOf(place.repository ?? service.repository), place, image, `${name} in ${environment.name}`);
      const target = commandTarget(shell, service, environment, manifest);
      return {
        config: environment,
        manifest,
        target,
        smoke: smoke && commandSmoke(shell, service, environment, smoke),
      };
    });
    return [name, { source, sites, ci: commandCi(shell, service, service.ci), redact: secrets.redact }];
  });
  return new Map(worlds);
}

export function realSinks({ config }: Installation, credentials: Credentials, print: (line: string) => void): Sink[] {
  if (!config.notify.webhook) return [consoleSink(print)];
  const url = credentials.secret(config.notify.webhook, 'notify.webhook');
  if (!URL.canParse(url) || !/^https?:/.test(url))
    throw new InputError('belay.yaml: notify.webhook must be an http or https URL.');
  return [consoleSink(print), webhookSink(url)];
}
