import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Config } from '../domain/config.ts';
import type { Policy } from '../policies/rules.ts';
import { built } from './paths.ts';

/** By service: a digest of all that a pass of the evals depends on. `more` is whatever else they were run with. */
export function fingerprintsOf(config: Config, policy: Policy, ...more: string[]): Map<string, string> {
  // The source map that ends the bundle names the folder it was built in.
  const [agentCode = ''] = readFileSync(built('workflows.js'), 'utf8').split('//# sourceMappingURL', 1);
  const rules = policy.rules.map(({ reason, when, answer }) => [{ ...reason, why: '' }, when, answer]);
  const shared = createHash('sha256')
    .update(agentCode)
    .update(JSON.stringify([rules, more]));
  return new Map(
    [...config.services].map(([name, { autonomy: _, repository: __, forge: ___, ...pipeline }]) => [
      name,
      shared.copy().update(JSON.stringify(pipeline)).digest('hex').slice(0, 16),
    ]),
  );
}
