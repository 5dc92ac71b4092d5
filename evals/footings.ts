import type { Level } from '../domain/config.ts';
import type { Policy } from '../policies/rules.ts';
import { levelFor } from './dice.ts';

/** Where on the ladder a play is. The rung is given only if the level does not tell. */
export interface Footing {
  level: Level;
  rung?: 2 | 3;
  policy: Policy;
}

/** A simulation at on-rails stands on rung 3. Only rules can tell that from rung 2, so they alone are told otherwise. */
const onRungTwo = (policy: Policy): Policy => ({
  ...policy,
  rules: policy.rules.map(({ when, ...rule }) => ({
    ...rule,
    when: { ...when, holds: (facts) => when.holds(facts.rung === 3n ? { ...facts, rung: 2n } : facts) },
  })),
});

/** Each level that the scenario is played at, and both rungs of on-rails if a rule reads `rung`. */
export function footingsOf(
  { name, levels }: { name: string; levels?: Level[] },
  seed: number,
  policy: Policy,
): Footing[] {
  const readsRung = policy.rules.some(({ when }) => /\brung\b/.test(when.source));
  return (levels ?? [levelFor(name, seed)]).flatMap((level): Footing[] =>
    level === 'on-rails' && readsRung
      ? [
          { level, rung: 2, policy: onRungTwo(policy) },
          { level, rung: 3, policy },
        ]
      : [{ level, policy }],
  );
}
