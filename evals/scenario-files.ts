import type { Config } from '../domain/config.ts';
import { YamlFile } from '../domain/yaml-file.ts';
import { diceFor, pick } from './dice.ts';
import { Scenario } from './scenario.ts';

/** By file name. */
export type ScenarioFiles = Record<string, string>;

/** A scenario as written, with its `oneOf` choices still open. */
export interface Script {
  name: string;
  file: string;
  /** The user's, as against shipped. */
  isOwn: boolean;
  variation(seed: number): Scenario;
}

type Chooser = (options: unknown[], path: string) => unknown;

function settle(value: unknown, choose: Chooser, path = ''): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item, index) => settle(item, choose, `${path}/${index}`));
  const { oneOf, ...others } = value as Record<string, unknown>;
  if (Array.isArray(oneOf) && oneOf.length > 0 && Object.keys(others).length === 0)
    return settle(choose(oneOf, path), choose, `${path}/oneOf`);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, settle(item, choose, `${path}/${key}`)]));
}

function scriptsIn(file: YamlFile, isOwn: boolean, config: Pick<Config, 'services'>, taken: Set<string>): Script[] {
  const isList = Array.isArray(file.value);
  return [file.value].flat().map((written, index) => {
    const roots = [isList ? [index] : []];
    const parse = (choose: Chooser) => file.parse(Scenario, settle(written, choose), roots);
    // Each option is read now, so that a typo does not lie in wait for its seed.
    const readings: Scenario[] = [];
    for (let option = 0, most = 1; option < most; option++) {
      readings.push(
        parse((options) => {
          most = Math.max(most, options.length);
          return options[option % options.length];
        }),
      );
    }
    const { name } = readings[0] as Scenario;
    if (taken.has(name)) throw file.complaint(['name'], 'belongs to another scenario too. Rename it.', roots);
    taken.add(name);
    const stranger = readings.flatMap(({ services = [] }) => services).find((each) => !config.services.has(each));
    if (stranger) throw file.complaint(['services'], `names ${stranger}, which is not in belay.yaml.`, roots);
    const variation = (seed: number) => parse((options, path) => pick(options, diceFor(seed, name)(path)));
    return { name, file: file.name, isOwn, variation };
  });
}

/** Each file holds one scenario or a list of them. */
export function parseScenarios(shipped: ScenarioFiles, own: ScenarioFiles, config: Pick<Config, 'services'>): Script[] {
  const taken = new Set<string>();
  return [shipped, own].flatMap((files) =>
    Object.entries(files).flatMap(([name, text]) => scriptsIn(new YamlFile(name, text), files === own, config, taken)),
  );
}
