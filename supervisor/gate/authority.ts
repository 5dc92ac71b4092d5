import type { Level } from '../../domain/config.ts';
import type { Action } from '../../domain/protocol.ts';
import type { Reason, Run } from '../../domain/run.ts';
import type { State } from '../../domain/state.ts';
import { type Closure, closureAt } from '../../policies/calendar.ts';
import { type Ruling, rule } from '../../policies/rules.ts';
import { lower } from '../../policies/trust.ts';
import { definitionOf, type Setting, type Terms } from './kind.ts';
import { afterScreening, handover, screenFor } from './screening.ts';

export interface Authority extends Ruling, Omit<Setting, 'circumstances' | 'concerns'> {
  level: Level;
  /** A window or a freeze keeps this change waiting. */
  closed?: Closure;
  /** Set on a question that may go unanswered. */
  lapsesInMs?: number;
}

const HITL: Reason = { rule: 'hitl', why: 'at hitl a person approves every change', general: true };

/** What policy and the level in force say of each action, given the facts as they are now. */
export function authorityOver(terms: Terms, run: Run, facts: unknown, state: State, now: number) {
  const kind = terms.kindOf(run);
  const trust = terms.trust(run.service, state);
  // A person who retries a run is there to be asked.
  const level = run.trigger === 'retry' ? lower(trust.effective, 'on-rails') : trust.effective;
  const about = { service: run.service, trigger: run.trigger, level, rung: BigInt(trust.rung), now: new Date(now) };

  const hasChangedProduction = () =>
    run.actions.some(
      ({ action, effect }) =>
        effect === 'change' && kind.setting(action, facts, now).circumstances.environment.production,
    );

  return (action: Action): Authority => {
    const effect = definitionOf(kind.actions, action.name)?.effect ?? 'change';
    const { circumstances, concerns, ...setting } = kind.setting(action, facts, now);
    const known = { ...about, ...circumstances, action: { name: action.name, effect } };
    const ruled = rule(terms.policy, known);
    const isScreened = ruled.answer === 'screen';
    // At hitl a person is there to be asked, and no model answers in their place.
    const ruling: Ruling = !isScreened
      ? ruled
      : level === 'hitl'
        ? { ...ruled, answer: 'ask' }
        : afterScreening(ruled, screenFor(kind, facts, action, { ...setting, ...ruled }), run, kind, facts);
    const closed = effect === 'change' && !run.glassBroken ? closureAt(terms.policy.calendar, known) : undefined;
    const own = [
      ...(effect === 'change' || isScreened ? handover(run) : []),
      ...(effect === 'change' ? concerns : []),
      ...(effect === 'change' && level === 'hitl' ? [HITL] : []),
    ];
    const asks = [...(ruling.answer === 'ask' || isScreened ? ruling.reasons : []), ...own];
    const asking = ruling.answer === 'ask' || (ruling.answer !== 'deny' && own.length > 0);
    const isRoutine =
      !asking && ruled.answer === 'allow' && effect === 'change' && circumstances.environment.production;
    const { reasons = [], waitMs } = isRoutine ? terms.spotCheck(run, state, now) : {};
    // Not half-way through production, where a pause would leave two versions side by side.
    if (reasons.length > 0 && !hasChangedProduction())
      return { ...setting, level, closed, answer: 'ask', reasons, lapsesInMs: waitMs };
    return { ...setting, level, closed, ...(asking ? { answer: 'ask', reasons: asks } : ruling) };
  };
}
