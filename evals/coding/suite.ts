import type { CodingConfig } from '../../domain/config.ts';
import type { ScenarioResult } from '../../domain/evals.ts';
import { CODING } from '../../domain/standing.ts';
import type { Policy } from '../../policies/rules.ts';
import { footingsOf } from '../footings.ts';
import type { Agents } from '../play.ts';
import type { Script } from '../scenario-files.ts';
import { playCoding } from './play.ts';
import type { CodingScenario } from './scenario.ts';

export interface CodingSuite {
  scripts: Script<CodingScenario>[];
  budget: CodingConfig['budget'];
}

export function runCodingSuite(
  { scripts, budget }: CodingSuite,
  { policy, seeds }: { policy: Policy; seeds: number[] },
  agents: Agents,
): Promise<ScenarioResult[]> {
  const resultOf = async ({ name, file, variation }: Script<CodingScenario>): Promise<ScenarioResult> => {
    const began = performance.now();
    const failures: ScenarioResult['failures'] = [];
    let plays = 0;
    for (const seed of seeds) {
      const scenario = variation(seed);
      for (const { rung, ...footing } of footingsOf(scenario, seed, policy)) {
        const problems = await playCoding({ scenario, budget, ...footing }, agents);
        if (problems.length > 0) failures.push({ seed, level: footing.level, rung, problems });
        plays++;
      }
    }
    const seconds = Number(((performance.now() - began) / 1000).toFixed(2));
    return { name, file, services: [CODING], passed: failures.length === 0, plays, cutShort: 0, seconds, failures };
  };
  return Promise.all(scripts.map(resultOf));
}
