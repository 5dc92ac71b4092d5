import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Config } from '../domain/config.ts';
import { type ModelsConfig, rolesOf } from '../domain/config-models.ts';
import { CODING } from '../domain/standing.ts';
import { CODING_PROMPTS, STEP_PROMPTS } from '../policies/coding-prompts.ts';
import { wording } from '../policies/prompts.ts';
import type { Policy } from '../policies/rules.ts';
import { built } from './paths.ts';

const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);

/** The models and what is said to them. A rotated key changes nothing. */
function reasoningOf(models?: ModelsConfig): string {
  const roles = rolesOf(models).map(([role, { apiKey: _, ...model }]) => [role, model]);
  return roles.length > 0 ? JSON.stringify([roles, wording()]) : '';
}

/** By service: a digest of all that a pass of the evals depends on. `more` is whatever else they were run with. */
export function fingerprintsOf(config: Config, policy: Policy, ...more: string[]): Map<string, string> {
  // The source map that ends the bundle names the folder it was built in.
  const [agentCode = ''] = readFileSync(built('workflows.js'), 'utf8').split('//# sourceMappingURL', 1);
  const rules = policy.rules.map(({ reason, when, answer }) => [{ ...reason, why: '' }, when, answer]);
  const agent = digest(agentCode + JSON.stringify([rules, more]));
  const fingerprints = new Map(
    [...config.services].map(([name, service]) => {
      const { autonomy: _, mode: __, repository: ___, forge: ____, repair: _____, models, ...pipeline } = service;
      return [name, `${agent}.${digest(JSON.stringify(pipeline) + reasoningOf(models))}`];
    }),
  );
  if (!config.coding) return fingerprints;
  const { autonomy: _, models, ...method } = config.coding;
  const roles = Object.entries(models).map(([role, { apiKey: _, ...model }]) => [role, model]);
  return fingerprints.set(CODING, `${agent}.${digest(JSON.stringify([method, roles, CODING_PROMPTS, STEP_PROMPTS]))}`);
}
