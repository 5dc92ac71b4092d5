import type { Models } from '../activities/models/model.ts';
import { type Config, LEVELS, type ServiceConfig } from '../domain/config.ts';
import type { EvalOptions, ScenarioResult } from '../domain/evals.ts';
import { remembered } from '../domain/serial.ts';
import type { Policy } from '../policies/rules.ts';
import { type CodingSuite, runCodingSuite } from './coding/suite.ts';
import { footingsOf } from './footings.ts';
import { simulatedPipeline } from './pipeline.ts';
import { type Agents, type Play, play } from './play.ts';
import type { Script } from './scenario-files.ts';

export interface Suite extends Pick<EvalOptions, 'seed' | 'repeat'> {
  config: Pick<Config, 'services'>;
  policy: Policy;
  scripts: Script[];
  coding?: CodingSuite;
  modelsOf?(service: string): Models;
}

const FIRST_SEED = 1;
/** A model may answer differently each time. */
const REPEATS_WITH_A_MODEL = 3;
/** Past this, more plays would only cost more money. */
const MOST_FAILURES_WITH_A_MODEL = 10;
/** Enough to keep Temporal busy, and few enough for a model's rate limit. */
const AT_ONCE = { playbook: 32, model: 8 };

export async function runSuite(suite: Suite, agents: Agents): Promise<ScenarioResult[]> {
  const { coding, policy, seed = FIRST_SEED, repeat = 1 } = suite;
  const seeds = Array.from({ length: repeat }, (_, index) => seed + index);
  const kinds = [runReleases(suite, agents), coding ? runCodingSuite(coding, { policy, seeds }, agents) : []];
  return (await Promise.all(kinds)).flat();
}

/** Plays every scenario against every pipeline that it could tell apart. */
async function runReleases(suite: Suite, agents: Agents): Promise<ScenarioResult[]> {
  const cases = suite.scripts.flatMap((script) =>
    servicesAlike(script, suite).map((services) => plan(script, services, suite)),
  );
  const queue = cases.flatMap(({ result, plays }) => plays.map((each) => ({ result, each })));
  const atOnce = queue.some(({ each }) => each.models) ? AT_ONCE.model : AT_ONCE.playbook;
  const shared = queue.values();
  // By service, so that whoever has a scenario left unplayed has also failed.
  const failedPlaysOf = ({ services }: ScenarioResult) =>
    Math.min(
      ...services.map((name) =>
        cases.reduce((sum, { result }) => sum + (result.services.includes(name) ? result.failures.length : 0), 0),
      ),
    );
  const work = async () => {
    for (const { result, each } of shared) {
      if (each.models && failedPlaysOf(result) >= MOST_FAILURES_WITH_A_MODEL) {
        result.skipped = `given up after ${MOST_FAILURES_WITH_A_MODEL} failed plays`;
        continue;
      }
      result.plays++;
      const began = performance.now();
      const { problems, cutShort } = await play(each, agents);
      result.seconds += (performance.now() - began) / 1000;
      if (problems.length > 0) result.failures.push({ seed: each.seed, level: each.level, rung: each.rung, problems });
      else if (cutShort) result.cutShort++;
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));
  return cases.map(({ result }) => ({
    ...result,
    passed: !result.skipped && result.failures.length === 0,
    seconds: Number(result.seconds.toFixed(2)),
    failures: result.failures.sort(
      (a, b) => a.seed - b.seed || LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level) || (a.rung ?? 0) - (b.rung ?? 0),
    ),
  }));
}

function servicesAlike(script: Script, { config, policy, seed = FIRST_SEED }: Suite): ServiceConfig[][] {
  const scenario = script.variation(seed);
  const nameMatters = policy.rules.some(({ when }) => /\bservice\b/.test(when.source));
  const groups = new Map<string, ServiceConfig[]>();
  for (const service of config.services.values()) {
    if (scenario.services?.includes(service.name) === false) continue;
    const key = JSON.stringify({
      ...simulatedPipeline(service, scenario, script.isOwn),
      name: nameMatters && service.name,
    });
    remembered(groups, key, () => []).push(service);
  }
  return [...groups.values()];
}

function plan(script: Script, services: ServiceConfig[], suite: Suite): { result: ScenarioResult; plays: Play[] } {
  const { policy, seed: first = FIRST_SEED } = suite;
  const { name, file, isOwn } = script;
  const [service] = services as [ServiceConfig];
  const { agent, model, needsRule } = script.variation(first);
  const isWaived = needsRule !== undefined && !policy.rules.some(({ reason }) => reason.rule === needsRule);
  const usersModels = model ? undefined : service.models;
  const repeat = suite.repeat ?? (usersModels && !agent ? REPEATS_WITH_A_MODEL : 1);
  const models = usersModels && suite.modelsOf?.(service.name);

  const plays = Array.from({ length: isWaived ? 0 : repeat }, (_, index) => first + index).flatMap((seed) => {
    const scenario = script.variation(seed);
    const pipeline = simulatedPipeline(service, scenario, isOwn);
    return footingsOf(scenario, seed, policy).map((footing) => ({ ...footing, scenario, pipeline, seed, models }));
  });
  const skipped = isWaived ? `your policy goes without ${needsRule}` : undefined;
  const tally = { passed: false, skipped, plays: 0, cutShort: 0, seconds: 0, failures: [] };
  return { plays, result: { name, file, services: services.map((each) => each.name), ...tally } };
}
