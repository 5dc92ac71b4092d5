import { DEFAULT_STEPS } from '../../domain/canary.ts';
import { DEFAULT_RULES, Judge } from '../../policies/canary/judge.ts';
import { weightFor } from '../../policies/canary/ramp.ts';
import { POLL_S, POLLS, service } from './traffic.js';

export const FIXED_WEIGHT = 0.1;

/** Belay's own judge as a rule: from the rows so far to a verdict or the next weight. */
export const belay = (ramps) => () => {
  const judge = new Judge(DEFAULT_RULES, ['errors', 'latency']);
  return (rows) => {
    if (rows.length > 0) judge.add(rows.at(-1));
    const { verdict } = judge;
    return verdict !== 'inconclusive' ? verdict : ramps ? weightFor(DEFAULT_STEPS, judge) / 100 : FIXED_WEIGHT;
  };
};

/** `harm` is the requests that the fault hurt in half an hour. After a promotion it hurts all of them. */
export function play(makeRule, scenario) {
  const { observe, onset } = service(scenario);
  const rule = makeRule();
  const rows = [];
  let harm = 0;
  let next = rule(rows);
  while (typeof next === 'number' && rows.length < POLLS) {
    rows.push(observe(rows.length, next));
    harm += next * rows.at(-1).harmAtFullWeight;
    next = rule(rows);
  }
  if (next === 'promote' && scenario.fault)
    for (let poll = rows.length; poll < POLLS; poll++) harm += observe(poll, 1).harmAtFullWeight;
  return {
    verdict: typeof next === 'number' ? 'inconclusive' : next,
    polls: rows.length,
    seconds: Math.max(0, rows.length * POLL_S - onset),
    harm,
  };
}

/** The same draws that `play` gives a rule at the fixed weight. */
export function recording(scenario, polls = POLLS) {
  const { observe } = service(scenario);
  return Array.from({ length: polls }, (_, poll) => observe(poll, FIXED_WEIGHT));
}
