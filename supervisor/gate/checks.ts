import { fleetOf } from '../../domain/fleet.ts';
import { DONE } from '../../domain/names.ts';
import type { Proposal, Reply } from '../../domain/protocol.ts';
import type { ActionRecord, Closing, Queue, Run, Spend } from '../../domain/run.ts';
import { takesTurns } from '../../domain/standing.ts';
import { actionKey, openApproval, type State, serviceState, spentToday } from '../../domain/state.ts';
import { overBudget } from '../../policies/budget.ts';
import { findLoop, type Move } from '../../policies/loops.ts';
import { explain } from '../../policies/rules.ts';
import type { Draft } from '../ledger/draft.ts';
import { answers, covers, requestApproval } from './approvals.ts';
import { authorityOver } from './authority.ts';
import { type ActionDef, definitionOf, type Terms } from './kind.ts';
import { screenFor } from './screening.ts';

/** Either the agent's answer, or an action that is now recorded as started: the agent's, or the screening of it. */
export type Verdict = Reply | { is: 'started'; id: string } | { is: 'screening'; id: string };

const MOST_APPROVALS = 50;
const UNSURE = { rule: 'unsure', why: 'the agent is not confident' };

export function close(draft: Draft, run: Run, cause: Closing['cause'], reason: string): Reply {
  draft.add({ type: 'run.closing', run: run.id, cause, reason, restore: true });
  return { is: 'stop', why: reason };
}

/** The gate's checks of a new step of a live run, in order. What they decide is added to `draft`. */
export function check(terms: Terms, draft: Draft, run: Run, { step, action, unsure }: Proposal): Verdict {
  if (action.name === DONE) return close(draft, run, 'done', 'the agent is done');
  const kind = terms.kindOf(run);
  const facts = kind.facts(run, draft);
  const attempt = { run: run.id, id: `${run.id}/${step}`, step, action };

  const exhausted = (more: Partial<Spend> = {}) =>
    budgetSpent(terms, draft, run, draft.now, { actions: 1, ...more }) ?? findLoop(movesOf(run.actions));
  // A refusal is an observation that the agent may learn from, but it is not free.
  const refuse = (title: string, why: string): Reply => {
    const limit = exhausted();
    if (limit) return close(draft, run, 'stopped', limit);
    draft.add({ type: 'action.refused', ...attempt, title, why });
    return { is: 'done', observation: { ok: false, result: 'refused', summary: why } };
  };

  const queue = (what: Queue, why: string, ms?: number): Reply => {
    if (run.waiting?.why !== why) draft.add({ type: 'run.queued', run: run.id, for: what, why, action });
    return { is: 'wait', ms };
  };

  const definition = definitionOf(kind.actions, action.name);
  const input = definition?.input.safeParse(action.input);
  if (!definition || !input?.success) return refuse(action.name, `${action.name} with this input is not an action`);
  const { effect } = definition;
  const title = definition.title(input.data, facts);

  const missing = definition.missing(input.data, facts);
  if (missing.length > 0) return refuse(title, missing.join('; '));

  const { active } = serviceState(draft, run.service);
  if ((effect === 'change' || definition.needsTurn) && active && active !== run.id)
    return queue('turn', `waiting for ${active} to end`);

  const authorityOf = authorityOver(terms, run, facts, draft, draft.now);
  const authority = authorityOf(action);
  if (authority.answer === 'deny') {
    return close(draft, run, 'stopped', `policy forbids the agent to ${title}: ${explain(authority.reasons)}`);
  }
  if (unsure)
    Object.assign(authority, {
      answer: 'ask',
      lapsesInMs: undefined,
      reasons: [...(authority.answer === 'allow' ? [] : authority.reasons), UNSURE],
    });

  const reserved = definition.cost?.(input.data, facts);
  const limit = exhausted(reserved);
  if (limit) return close(draft, run, 'stopped', limit);

  if (authority.heldBy) return close(draft, run, 'held', authority.heldBy);
  if (authority.waitFor) return queue('turn', authority.waitFor);
  if (authority.closed)
    return queue('window', `waiting to ${title}: ${authority.closed.why}`, authority.closed.checkInMs);

  const asking = { run, action, effect, authority, now: draft.now };
  const granted = run.approvals.find((each) => each.status === 'approved' && covers(each, asking));
  if (authority.answer === 'ask' && !granted) {
    const open = openApproval(run);
    if (authority.level === 'afk' && !authority.lapsesInMs) {
      return close(draft, run, 'escalated', `a person must decide whether to ${title}: ${explain(authority.reasons)}`);
    }
    if (open && (covers(open, asking) || draft.now >= open.expiresAt)) return { is: 'wait' };
    if (run.approvals.length >= MOST_APPROVALS)
      return close(draft, run, 'stopped', 'the agent keeps asking for approval');
    const validForMs = authority.lapsesInMs ?? terms.limits(run.service).approvalMs;
    requestApproval(draft, asking, { kind, facts, authorityOf }, validForMs);
    const asked = draft.get('run', run.id) as Run;
    // A person may have answered already, for the whole merge.
    return asked.waiting ? { is: 'wait' } : check(terms, draft, asked, { step, action, unsure, claims: [] });
  }

  const { working, locks: held } = fleetOf(draft);
  const locks = authority.locks.length > 0 ? authority.locks : undefined;
  const taken = locks?.find((lock) => Object.hasOwn(held, lock) && held[lock] !== run.id);
  if (taken) return queue('turn', `waiting for the lock on ${taken}`);
  if (takesTurns(run.service) && working.length >= terms.concurrency && !working.includes(run.id))
    return queue('slot', `waiting, since ${terms.concurrency} runs are under way`);

  // Last, so that a model is paid only for an action that would start now, and judges the facts as they then are.
  if (authority.answer === 'screen' && !granted) {
    const screen = screenFor(kind, facts, action, authority);
    const screener = kind.remedies[screen.name] as ActionDef;
    const cost = screener.cost?.(screen.input, facts);
    const spent = exhausted(cost);
    if (spent) return close(draft, run, 'stopped', spent);
    const started = { run: run.id, id: `${attempt.id}-screen${run.actions.length}`, action: screen, reserved: cost };
    draft.add({ type: 'action.started', ...started, title: screener.title(screen.input, facts), effect: 'think' });
    return { is: 'screening', id: started.id };
  }

  const approval =
    authority.answer !== 'allow' && granted ? { id: granted.id, by: granted.by.join(' and ') } : undefined;
  const permit = { level: authority.level, rules: authority.reasons.map(({ rule }) => rule), approval };
  draft.add({ type: 'action.started', ...attempt, title, effect, permit, locks, reserved, isIdle: definition.isIdle });
  return { is: 'started', id: attempt.id };
}

/** Policy, the level or the hour may have changed while Belay was down. */
export function isStillPermitted(
  terms: Terms,
  state: State,
  run: Run,
  { action, approval: id }: ActionRecord,
  now: number,
): boolean {
  const authority = authorityOver(terms, run, terms.kindOf(run).facts(run, state), state, now)(action);
  const approval = run.approvals.find((each) => each.id === id);
  return (
    !authority.closed &&
    (authority.answer === 'allow' || (authority.answer !== 'deny' && !!approval && answers(approval, authority, now)))
  );
}

export function budgetSpent(
  terms: Terms,
  state: State,
  run: Run,
  now: number,
  more: Partial<Spend>,
): string | undefined {
  const spent = { run: run.spent, day: spentToday(serviceState(state, run.service), now) };
  const { budget } = terms.limits(run.service);
  const limits = { ...budget, run: { ...budget.run, ...run.budget } };
  return overBudget(limits, spent, { ...more, time: now - (run.clockAt ?? now) });
}

/** A change that succeeds is progress, however like the last one it sounds. What follows an interruption is a fresh start. */
const movesOf = (records: ActionRecord[]): Move[] =>
  records
    .slice(records.findLastIndex(({ finding }) => finding?.result === 'interrupted') + 1)
    .flatMap(({ step, action, effect, finding }): Move[] => {
      const progress = effect === 'change' && finding?.ok ? actionKey(action) : '';
      return step === undefined || !finding
        ? []
        : [[actionKey(action), `${finding.result} ${finding.summary} ${progress}`]];
    });
