import { join, resolve } from 'node:path';
import { commandCi, commandSmoke } from '../activities/checks/command.ts';
import { forgeCi } from '../activities/checks/forge.ts';
import { Shell } from '../activities/commands/shell.ts';
import type { GitHubApi } from '../activities/forges/github-api.ts';
import { Branch } from '../activities/git/branch.ts';
import { Mirror } from '../activities/git/mirror.ts';
import { pushRevert } from '../activities/git/revert.ts';
import { Manifest } from '../activities/manifest/manifest.ts';
import { commandMetrics } from '../activities/metrics/command.ts';
import { prometheusMetrics } from '../activities/metrics/prometheus.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { commandTarget, type Surroundings, versionCommand } from '../activities/targets/command.ts';
import { actionsTarget } from '../activities/targets/github-actions.ts';
import type { Target } from '../activities/targets/target.ts';
import type { RepositoryConfig, ServiceConfig } from '../domain/config.ts';
import { remembered } from '../domain/serial.ts';
import type { Site, World } from '../supervisor/kinds/release/world.ts';
import type { Credentials } from './credentials.ts';
import { type Connection, connectForge } from './forges.ts';
import type { Installation } from './installation.ts';
import { editWithoutBlocking } from './manifest-thread.ts';

export type RealWorld = World & { connection?: Connection };

/** Git's own rule: with a colon before any slash it is a URL or host:path. */
export const isRemote = (url: string): boolean => /^[^/]*:/.test(url);

export function realWorlds(
  { folder, stateDir, config }: Installation,
  credentials: Credentials,
  sandbox: Pick<Sandbox, 'run'>,
): Map<string, RealWorld> {
  const { secrets } = credentials;
  const mirrors = new Map<string, Mirror>();
  const branches = new Map<string, Branch>();
  const connections = new Map<string, Connection>();

  function worldOf(service: ServiceConfig): RealWorld {
    const { name, forge, ci } = service;
    const connect = () => forge && connectForge(forge, service.repository, credentials, `services.${name}.forge`);
    const connection = remembered<string, Connection | undefined>(
      connections,
      JSON.stringify([forge, service.repository]),
      connect,
    );
    const branchOf = (repository: RepositoryConfig) => {
      const written = credentials.url(repository.url, `services.${name}.repository`);
      const url = isRemote(written) ? written : resolve(folder, written);
      const authorization = connection?.hosts(url) ? () => connection.forge.gitAuthorization() : undefined;
      const mirror = remembered(mirrors, url, () => new Mirror(url, join(stateDir, 'repos'), authorization));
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
        new Manifest(
          branchOf(place.repository ?? service.repository),
          place,
          image,
          `${name} in ${environment.name}`,
          editWithoutBlocking,
        );
      const target = targetOf({ shell, service, environment }, manifest, connection);
      const metrics = metricsOf({ shell, service, environment }, credentials);
      return {
        config: environment,
        manifest,
        target,
        metrics,
        smoke: smoke && commandSmoke(shell, service, environment, smoke),
      };
    });
    return {
      source,
      sites,
      connection,
      forge: connection?.forge,
      ci:
        'checks' in ci
          ? forgeCi((connection as Connection).forge, (connection as Connection).news, ci)
          : commandCi(shell, service, ci),
      pushRevert: (revert, signal) => pushRevert(source, revert, signal),
      redact: secrets.redact,
    };
  }
  return new Map([...config.services].map(([name, service]) => [name, worldOf(service)]));
}

function targetOf(around: Surroundings, manifest: Manifest | undefined, connection: Connection | undefined): Target {
  const { target, image } = around.environment;
  if (target.kind === 'command') return commandTarget(around, target, manifest);
  const { github, news } = connection as Connection;
  return actionsTarget({ api: github as GitHubApi, news, branch: around.service.repository.branch }, target, {
    image,
    version: versionCommand(around),
  });
}

function metricsOf(around: Surroundings, credentials: Credentials): Site['metrics'] {
  const { prometheus, counts, custom = {} } = around.environment.canary ?? {};
  if (!prometheus) return counts && ((sha) => commandMetrics(around, counts, Object.keys(custom), sha));
  const place = `services.${around.service.name}: canary.prometheus`;
  const access = {
    url: credentials.url(prometheus.url, place),
    token: prometheus.token && credentials.secret(prometheus.token, place),
  };
  return () => prometheusMetrics({ ...prometheus, ...access }, custom, credentials.secrets.redact);
}
