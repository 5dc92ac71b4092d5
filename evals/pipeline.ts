// The user's pipeline, made to run in a simulated world.
import type { EnvironmentConfig, ServiceConfig } from '../domain/config.ts';
import { Models } from '../domain/config-models.ts';
import { parseConfig, serviceNamed } from '../domain/parse-config.ts';
import { DAY_MS } from '../domain/text.ts';
import { scriptsNamedBy } from '../policies/judges.ts';
import { type Conduct, PLACES, type Place, type Scenario, WELL_BEHAVED } from './scenario.ts';

/**
 * A wait that the scenario will end is given far longer than it needs, and one that it will never end is given no time.
 * So no result depends on how busy the machine is.
 */
export const patience = (willEnd: boolean): number => (willEnd ? 60_000 : 1);

const IMAGE = 'registry.example.com/simulated:{sha}';
const ROOMY = { actions: 1000, time: 20 * DAY_MS };
const TARGET = { kind: 'command', deploy: './deploy.sh', version: './version.sh', shift: './shift.sh' };

const selector = (metric: string) => `${metric}{track="{track}"}`;
const PROMETHEUS = {
  url: 'simulated',
  requests: selector('requests'),
  errors: selector('errors'),
  latency: selector('latency'),
};

/** Read as belay.yaml is, so that the defaults and the refusals are the real ones. */
function loaded({ prometheus, ...settings }: Record<string, unknown> = {}): ServiceConfig {
  const canary = { every: '30s', ...settings, prometheus: { ...PROMETHEUS, ...Object(prometheus) } };
  const watch = { for: '1ms', every: '1ms' };
  const environments = [{ name: 'simulated', target: TARGET, smoke: './smoke.sh', watch, canary }];
  const services = { simulated: { repository: 'simulated', ci: 'npm test', environments } };
  return serviceNamed(parseConfig(JSON.stringify({ services })), 'simulated');
}

const STANDARD = loaded();
const [PARTS] = STANDARD.environments as [EnvironmentConfig];

type Outline = Pick<EnvironmentConfig, 'name' | 'production'> & Partial<EnvironmentConfig>;

export function environmentAt<T extends Outline>(place: Place, environments: T[]): T | undefined {
  if (place === 'staging') return environments[0]?.production ? undefined : environments[0];
  return environments.filter(({ production }) => production)[place === 'production' ? 0 : 1];
}

export function conductOf(name: string, environments: Outline[], scenario: Scenario): Conduct {
  const place = PLACES.find((each) => environmentAt(each, environments)?.name === name);
  return (place && scenario[place]) ?? WELL_BEHAVED;
}

/** The user's environments, and any that the scenario cannot do without. */
function outlineOf({ environments: own }: ServiceConfig, scenario: Scenario): Outline[] {
  const unused = (name: string): string => (own.some((each) => each.name === name) ? unused(`${name}-2`) : name);
  const outline: Outline[] = [...own];
  for (const place of PLACES) {
    const isNeeded =
      scenario[place] ||
      scenario.meanwhile.some((each) => each.in === place) ||
      (place !== 'second-production' && !scenario.expect.routine);
    if (!isNeeded || environmentAt(place, outline)) continue;
    const production = place !== 'staging';
    outline.splice(production ? outline.length : 0, 0, { name: unused(place), production });
  }
  return outline;
}

/** A scenario's own model takes the place of the user's, and brings its own budget. */
function termsOf({ price, budget }: NonNullable<Scenario['model']>): Pick<ServiceConfig, 'models' | 'budget'> {
  const models = Models.parse({ provider: 'anthropic', model: 'simulated', apiKey: 'simulated', price });
  return { models, budget: { run: { ...ROOMY, ...budget }, day: { ...ROOMY, ...budget } } };
}

/** Only the user's own scenarios name the user's own files. */
export function simulatedPipeline(service: ServiceConfig, scenario: Scenario, knowsFiles = false): ServiceConfig {
  const outline = outlineOf(service, scenario);
  const image = scenario.image ?? IMAGE;
  const environments = outline.map(({ name, production, ...own }): EnvironmentConfig => {
    const conduct = conductOf(name, outline, scenario);
    const isRollingOut = conduct.deploy === 'slow' || scenario.meanwhile.some(({ during }) => during === 'rollout');
    const hasManifest =
      conduct.manifest !== undefined || conduct.pushesBeaten > 0 || (own.manifest && own.target?.kind !== 'gitops');
    return {
      ...PARTS,
      name,
      production,
      image,
      deadlines: {
        outage: patience(conduct.down.times < conduct.down.outOf),
        rollout: patience(isRollingOut),
        settle: 1,
      },
      manifest: hasManifest ? { path: `deploy/${name}.yaml`, via: 'push' } : undefined,
      canary: (own.canary || conduct.canary) && PARTS.canary,
      watch: own.watch || conduct.smoke === 'fails-later' ? PARTS.watch : undefined,
    };
  });
  const { name, migrations, judges } = service;
  const { models, budget } = scenario.model ? termsOf(scenario.model) : service;
  const scripts = [...scriptsNamedBy(service)].filter((file) => file !== 'package.json');
  return {
    ...STANDARD,
    ...(knowsFiles && { migrations, judges: [...judges, ...scripts] }),
    name,
    models,
    image,
    environments,
    autonomy: 'hitl',
    // A scenario may add steps that the user's releases never take.
    budget: { run: { ...budget.run, ...ROOMY }, day: { ...budget.day, ...ROOMY } },
  };
}

/** Throws an InputError if belay.yaml could not have the canary settings that the scenario gives. */
export function withCanarySettings(pipeline: ServiceConfig, scenario: Scenario): ServiceConfig {
  const environments = pipeline.environments.map((environment) => {
    const { settings } = conductOf(environment.name, pipeline.environments, scenario).canary ?? {};
    return settings ? { ...environment, canary: loaded(settings).environments[0]?.canary } : environment;
  });
  return { ...pipeline, environments };
}
