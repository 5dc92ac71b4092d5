import { type Config, imageFor, Service, type ServiceConfig, Settings } from './config.ts';
import { ownerAndName } from './config-services.ts';
import { InputError } from './errors.ts';
import { parseImage } from './image.ts';
import { some } from './text.ts';
import { YamlFile } from './yaml-file.ts';

const OUTAGE_MS = 600_000;
const ROLLOUT_MS = 300_000;

export function parseConfig(text: string, fileName = 'belay.yaml'): Config {
  const file = new YamlFile(fileName, text);
  const { defaults, services, ...settings } = file.parse(Settings);
  if (Object.keys(services).length === 0 && !settings.coding)
    throw file.complaint(['services'], 'is missing or empty. Add a service.');
  const resolved = Object.entries(services).map(([name, own]) => {
    const service = parseService(file, name, merge(defaults ?? {}, own ?? {}));
    const mode = service.mode ?? settings.mode;
    const undeployable = service.environments.findIndex(({ target }) => target.kind === 'command' && !target.deploy);
    if (mode !== 'observe' && undeployable >= 0) {
      const place = ['environments', undeployable, 'target', 'deploy'];
      throw file.complaint(place, 'is missing. Add it.', [['services', name], ['defaults']]);
    }
    if (
      service.repair &&
      !(settings.coding && (service.repair.check ?? settings.coding.check ?? 'run' in service.ci))
    ) {
      const problem = settings.coding ? 'needs a `check` command. Add one.' : 'needs a `coding` section. Add one.';
      throw file.complaint(['repair'], problem, [['services', name], ['defaults']]);
    }
    return [name, { ...service, autonomy: service.autonomy ?? settings.autonomy, mode }] as const;
  });
  const config = { ...settings, services: new Map(resolved) };
  if (settings.agents === 0 && !settings.temporal)
    throw file.complaint(['agents'], 'is 0, so agents elsewhere need your own cluster. Add `temporal`.');
  const checked = new Set<string>();
  for (const name of config.services.keys()) checkOrder(file, config, [name], checked);
  return config;
}

function checkOrder(file: YamlFile, config: Config, chain: string[], checked: Set<string>): void {
  const name = chain.at(-1) as string;
  const complain = (problem: string) => file.complaint(['after'], problem, [['services', name], ['defaults']]);
  for (const earlier of checked.has(name) ? [] : (config.services.get(name)?.after ?? [])) {
    if (!config.services.has(earlier)) throw complain(`names ${earlier}, which is not a service. Correct it.`);
    if (chain.includes(earlier)) throw complain(`goes in a circle: ${[...chain, earlier].join(' after ')}. Break it.`);
    checkOrder(file, config, [...chain, earlier], checked);
  }
  checked.add(name);
}

export function serviceNamed(config: Config, name: string): ServiceConfig {
  const service = config.services.get(name);
  if (service) return service;
  throw new InputError(`belay.yaml has no service "${name}". It has: ${some([...config.services.keys()], 10)}.`);
}

function parseService(file: YamlFile, name: string, written: unknown) {
  const roots = [['services', name], ['defaults']];
  const filled = fill(written, 'service', name) as Record<string, unknown>;
  if (Array.isArray(filled.environments)) {
    filled.environments = filled.environments.map((each) => fill(each, 'environment', String(each?.name)));
  }
  const service = file.parse(Service, filled, roots);
  if ('checks' in service.ci && !service.forge) {
    throw file.complaint(['ci', 'checks'], 'needs a forge to ask. Add `forge` to the service.', roots);
  }
  if (service.forge && !service.forge.repository && !ownerAndName(service.repository.url)) {
    throw file.complaint(['forge'], 'cannot tell the repository from its url. Add `repository: owner/name`.', roots);
  }
  if (service.registry && !service.image) {
    throw file.complaint(['registry'], 'needs an image to wait for. Add `image` to the service.', roots);
  }
  const watching = service.environments.reduce(
    (ms, { watch, canary }) => ms + (watch?.for ?? 0) + (canary?.deadline ?? 0),
    0,
  );
  if (watching >= Math.min(service.budget.run.time, service.budget.day.time)) {
    throw file.complaint(['environments'], 'are watched for longer than a run may take. Raise budget.run.time.', roots);
  }
  const someAreMarked = service.environments.some(({ production }) => production);

  const environments = service.environments.map((environment, index, all) => {
    const complain = (key: string, problem: string) => file.complaint(['environments', index, key], problem, roots);
    const image = service.image?.replaceAll('{environment}', environment.name);
    if (all.findIndex((other) => other.name === environment.name) < index) {
      throw complain('name', 'is used twice. Give each environment its own name.');
    }
    if (environment.manifest && !image)
      throw complain('manifest', 'needs an image to write. Add `image` to the service.');
    if (image && !parseImage(imageFor(image, 'a'.repeat(40)))?.tag) {
      throw file.complaint(['image'], 'must be an image reference with a tag, such as example.com/shop:{sha}.', roots);
    }
    if (environment.target.kind === 'github-actions' && service.forge?.kind !== 'github') {
      throw complain('target', 'needs GitHub. Add `forge: { kind: github }` to the service.');
    }
    const { target, manifest } = environment;
    if (
      environment.canary &&
      !(target.kind === 'command' ? target.shift : target.kind === 'kubernetes' && target.deployment)
    ) {
      throw complain(
        'canary',
        'needs a way to move traffic: a command target with `shift`, or a Kubernetes Deployment.',
      );
    }
    if ('namespace' in target && !image) throw complain('target', 'needs an image to run. Add `image` to the service.');
    if (target.kind === 'gitops' && !manifest)
      throw complain('target', 'deploys by editing a file. Add `manifest` to the environment.');
    // Merged into the release branch, the pull request would start a release of its own.
    if (
      manifest?.via === 'pull-request' &&
      !(target.kind === 'gitops' && service.forge && ownerAndName(manifest.repository?.url ?? ''))
    ) {
      throw complain(
        'manifest',
        'goes by pull request only with a gitops target, a `forge`, and its own `repository` on that forge.',
      );
    }
    const { outage, rollout, settle } = service.deadlines;
    const { timeout } = environment.target;
    return {
      ...environment,
      image,
      production: environment.production ?? (!someAreMarked && index === all.length - 1),
      deadlines: { outage: outage ?? timeout ?? OUTAGE_MS, rollout: rollout ?? timeout ?? ROLLOUT_MS, settle },
    };
  });
  return { ...service, name, environments };
}

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Maps merge key by key; anything else, lists included, is replaced. */
function merge(defaults: unknown, own: unknown): unknown {
  if (!isMap(defaults) || !isMap(own)) return own === undefined ? defaults : own;
  return Object.fromEntries(Object.keys({ ...defaults, ...own }).map((key) => [key, merge(defaults[key], own[key])]));
}

function fill(value: unknown, placeholder: string, content: string): unknown {
  // After a dollar sign the braces are the shell's.
  if (typeof value === 'string') return value.replace(new RegExp(`(?<!\\$)\\{${placeholder}\\}`, 'g'), () => content);
  if (Array.isArray(value)) return value.map((item) => fill(item, placeholder, content));
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, placeholder, content)]));
}
