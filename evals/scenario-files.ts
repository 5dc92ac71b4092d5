import type { Config } from '../domain/config.ts';
import { YamlFile } from '../domain/yaml-file.ts';
import { CodingScenario } from './coding/scenario.ts';
import { diceFor, pick } from './dice.ts';
import { Scenario } from './scenario.ts';

/** By file name. */
export type ScenarioFiles = Record<string, string>;

/** A scenario as written, with its `oneOf` choices still open. */
export interface Script<Kind = Scenario> {
  name: string;
  file: string;
  /** The user's, as against shipped. */
  isOwn: boolean;
  variation(seed: number): Kind;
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

type AnyScenario = Scenario | CodingScenario;

function scriptsIn(file: YamlFile, isOwn: boolean, config: Pick<Config, 'services'>, taken: Set<string>) {
  const isList = Array.isArray(file.value);
  return [file.value].flat().map((written, index) => {
    const roots = [isList ? [index] : []];
    const schema = /^coding$/i.test(Object(written).kind) ? CodingScenario : Scenario;
    const parse = (choose: Chooser) => file.parse<AnyScenario>(schema, settle(written, choose), roots);
    // Each option is read now, so that a typo does not lie in wait for its seed.
    const readings: AnyScenario[] = [];
    for (let option = 0, most = 1; option < most; option++) {
      readings.push(
        parse((options) => {
          most = Math.max(most, options.length);
          return options[option % options.length];
        }),
      );
    }
    const { name, kind } = readings[0] as AnyScenario;
    if (taken.has(name)) throw file.complaint(['name'], 'belongs to another scenario too. Rename it.', roots);
    taken.add(name);
    const stranger = readings
      .flatMap((each) => (each.kind === 'release' && each.services) || [])
      .find((each) => !config.services.has(each));
    if (stranger) throw file.complaint(['services'], `names ${stranger}, which is not in belay.yaml.`, roots);
    const variation = (seed: number) => parse((options, path) => pick(options, diceFor(seed, name)(path)));
    return { name, kind, file: file.name, isOwn, variation };
  });
}

/** Each file holds one scenario or a list of them. */
export function parseScenarios<Kind extends AnyScenario['kind'] = 'release'>(
  shipped: ScenarioFiles,
  own: ScenarioFiles,
  config: Pick<Config, 'services'>,
  kind = 'release' as Kind,
) {
  const taken = new Set<string>();
  const all: (Script<AnyScenario> & { kind: string })[] = [shipped, own].flatMap((files) =>
    Object.entries(files).flatMap(([name, text]) => scriptsIn(new YamlFile(name, text), files === own, config, taken)),
  );
  const ofKind: Script<AnyScenario>[] = all.filter((script) => script.kind === kind);
  return ofKind as Script<Extract<AnyScenario, { kind: Kind }>>[];
}
