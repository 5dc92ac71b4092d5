// What the supervisor hands to the evals' process.
import type { CodingConfig, ServiceConfig } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';
import type { EvalOptions } from '../domain/evals.ts';
import { parseScenarios, type ScenarioFiles } from '../evals/scenario-files.ts';
import type { Suite } from '../evals/suite.ts';
import { parseOwnPolicy } from './installation.ts';
import type { RelayAddress } from './model-relay.ts';

export interface EvalJob extends Pick<EvalOptions, 'only' | 'seed' | 'repeat'> {
  services: ServiceConfig[];
  /** Absent if belay.yaml has no `coding`. */
  codingBudget?: CodingConfig['budget'];
  policy: string;
  shipped: ScenarioFiles;
  own: ScenarioFiles;
  relay?: RelayAddress;
}

/** The settings in which belay.yaml may hold a secret as written. A simulation reads none of them. */
const ACCESS = new Set(['apiKey', 'url', 'forge', 'registry', 'prometheus', 'inputs']);

export const withoutAccess = (services: Iterable<ServiceConfig>): ServiceConfig[] =>
  JSON.parse(JSON.stringify([...services], (key, value) => (ACCESS.has(key) ? undefined : value)));

/** Throws an InputError if a scenario is miswritten, or a filter finds none. */
export function suiteOf({ services, codingBudget: budget, policy, shipped, own, only, seed, repeat }: EvalJob): Suite {
  const config = { services: new Map(services.map((service) => [service.name, service])) };
  const releases = parseScenarios(shipped, own, config);
  const coding = budget ? parseScenarios(shipped, own, config, 'coding') : [];
  const all = [...releases, ...coding];
  const matching = (words: string) => {
    const found = all.filter(({ name, file }) => `${file} ${name}`.toLowerCase().includes(words.toLowerCase()));
    if (found.length > 0) return found;
    throw new InputError(`No scenario has "${words}" in its name or its file's. \`belay eval\` lists them all.`);
  };
  const chosen = only ? [...new Set(only.flatMap(matching))] : all;
  const among = <T extends object>(kind: T[]) => chosen.filter((script) => kind.includes(script as T)) as T[];
  const scripts = { scripts: among(releases), coding: budget && { budget, scripts: among(coding) } };
  return { config, policy: parseOwnPolicy(policy), ...scripts, seed, repeat };
}
