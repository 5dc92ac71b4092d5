import type { Level } from '../../domain/config.ts';
import type { Action } from '../../domain/protocol.ts';
import type { ActionRecord, Reason, Run } from '../../domain/run.ts';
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

/** Reasons to ask that are not policy's. They make its answer stricter, and never milder. */
export function askingToo(ruling: Ruling, more: Reason[]): Ruling {
  if (more.length === 0 || ruling.answer === 'deny') return ruling;
  return { answer: 'ask', reasons: [...(ruling.answer === 'allow' ? [] : ruling.reasons), ...more] };
}

/** What policy and the level in force say of each action, given the facts as they are now. */
export function authorityOver(terms: Terms, run: Run, facts: unknown, state: State, now: number) {
  const kind = terms.kindOf(run);
  const trust = terms.trust(run.service, state);
  // A person who retries a run is there to be asked.
  const level = run.trigger === 'retry' ? lower(trust.effective, 'on-rails') : trust.effective;
  const about = { service: run.service, trigger: run.trigger, level, rung: BigInt(trust.rung), now: new Date(now) };

  // At hitl a person is there to be asked, and no model answers in their place.
  const screened = (ruled: Ruling, action: Action, baseline: string): Ruling =>
    level === 'hitl'
      ? { ...ruled, answer: 'ask' }
      : afterScreening(ruled, screenFor(kind, facts, action, { baseline, ...ruled }), run, kind, facts);

  const changesProduction = ({ action, effect }: ActionRecord) =>
    effect === 'change' && kind.setting(action, facts, now).circumstances.environment.production;

  function spotCheck() {
    const { reasons, waitMs } = terms.spotCheck(run, state, now);
    // Not half-way through production, where a pause would leave two versions side by side.
    if (reasons.length === 0 || run.actions.some(changesProduction)) return undefined;
    return { answer: 'ask' as const, reasons, lapsesInMs: waitMs };
  }

  return (action: Action): Authority => {
    const effect = definitionOf(kind.actions, action.name)?.effect ?? 'change';
    const { circumstances, concerns, ...setting } = kind.setting(action, facts, now);
    const known = { ...about, ...circumstances, action: { name: action.name, effect } };
    const ruled = rule(kind.policy ?? terms.policy, known);
    const isChange = effect === 'change';
    const closed = isChange && !run.glassBroken ? closureAt(terms.policy.calendar, known) : undefined;
    const ruling = askingToo(ruled.answer === 'screen' ? screened(ruled, action, setting.baseline) : ruled, [
      ...(isChange || ruled.answer === 'screen' ? handover(run) : []),
      ...(isChange ? concerns : []),
      ...(isChange && level === 'hitl' ? [HITL] : []),
    ]);
    const isRoutine = ruled.answer === 'allow' && ruling.answer === 'allow';
    const sampled = isRoutine && isChange && circumstances.environment.production ? spotCheck() : undefined;
    return { ...setting, level, closed, ...(sampled ?? ruling) };
  };
}
