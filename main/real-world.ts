import { join, resolve } from 'node:path';
import { commandCi, commandSmoke } from '../activities/checks/command.ts';
import { endpointsAt } from '../activities/checks/endpoints.ts';
import { forgeCi } from '../activities/checks/forge.ts';
import { type Registry, untilPushed } from '../activities/checks/registry.ts';
import { Shell } from '../activities/commands/shell.ts';
import type { Forge } from '../activities/forges/forge.ts';
import { Branch } from '../activities/git/branch.ts';
import { isRemote, Mirror } from '../activities/git/mirror.ts';
import { pushRevert } from '../activities/git/revert.ts';
import { Manifest } from '../activities/manifest/manifest.ts';
import { commandMetrics } from '../activities/metrics/command.ts';
import { prometheusMetrics } from '../activities/metrics/prometheus.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import type { Surroundings } from '../activities/targets/command.ts';
import { imagesOf, type RepositoryConfig, type ServiceConfig } from '../domain/config.ts';
import { ownerAndName } from '../domain/config-services.ts';
import { remembered } from '../domain/serial.ts';
import type { Site, World } from '../supervisor/kinds/release/world.ts';
import type { Credentials } from './credentials.ts';
import { type Connection, connectForge } from './forges.ts';
import type { Installation } from './installation.ts';
import { editWithoutBlocking } from './manifest-thread.ts';
import { modelsOf } from './models.ts';
import { targetOf } from './targets.ts';

export type RealWorld = World & {
  mirror: Mirror;
  connection?: Connection;
  manifestForges: Map<string, Forge>;
  /** The branches that manifests are pushed to. */
  manifestHomes: Set<Branch>;
  registry?: Registry;
};

export function realWorlds(
  { folder, stateDir, config }: Installation,
  credentials: Credentials,
  sandbox: Pick<Sandbox, 'run'>,
): Map<string, RealWorld> {
  const { secrets } = credentials;
  const mirrors = new Map<string, Mirror>();
  const branches = new Map<string, Branch>();
  const shells = new Map<Mirror, Shell>();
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
    const { mirror } = source;
    const shell = remembered(
      shells,
      mirror,
      () => new Shell(mirror, join(stateDir, 'work', mirror.id), sandbox, secrets),
    );

    const manifestForges = new Map<string, Forge>();
    const manifestHomes = new Set<Branch>();
    const sites = service.environments.map((environment) => {
      const { manifest: place, image = '', smoke } = environment;
      const around = { shell, service, environment };
      const home = branchOf(place?.repository ?? service.repository);
      const file = place && new Manifest(home, place, image, `${name} in ${environment.name}`, editWithoutBlocking);
      const isElsewhere = place?.repository && forge && ownerAndName(place.repository.url);
      const itsForge = isElsewhere
        ? connectForge({ ...forge, repository: isElsewhere }, place.repository as RepositoryConfig, credentials, name)
            .forge
        : place?.repository
          ? undefined
          : connection?.forge;
      if (file) manifestHomes.add(home);
      if (file && itsForge) manifestForges.set(environment.name, itsForge);
      const target = targetOf({
        ...around,
        folder,
        connection,
        manifest: file && { file, source: home, forge: itsForge },
      });
      return {
        config: environment,
        manifest: file,
        target,
        endpoints: endpointsAt(environment.url),
        metrics: metricsOf(around, credentials),
        smoke: smoke && commandSmoke(shell, service, environment, smoke),
      };
    });
    const checks =
      'checks' in ci
        ? forgeCi((connection as Connection).forge, (connection as Connection).news, ci)
        : commandCi(shell, service, ci);
    const registry = service.registry && {
      ...service.registry,
      username: service.registry.username && credentials.expand(service.registry.username, name),
      password: service.registry.password && credentials.secret(service.registry.password, name),
    };
    return {
      source,
      sites,
      connection,
      mirror: source.mirror,
      forge: connection?.forge,
      manifestForges,
      manifestHomes,
      registry,
      models: modelsOf(service, credentials),
      ci: registry ? untilPushed(checks, registry, (sha) => imagesOf(service, sha)) : checks,
      pushRevert: (revert, signal) => pushRevert(source, revert, signal),
      redact: secrets.redact,
    };
  }
  return new Map([...config.services].map(([name, service]) => [name, worldOf(service)]));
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
