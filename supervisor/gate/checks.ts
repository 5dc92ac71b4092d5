import { fleetOf } from '../../domain/fleet.ts';
import { DONE } from '../../domain/names.ts';
import type { Action, Proposal, Reply } from '../../domain/protocol.ts';
import type { ActionRecord, Closing, Queue, Run } from '../../domain/run.ts';
import { takesTurns } from '../../domain/standing.ts';
import { openApproval, type State, serviceState } from '../../domain/state.ts';
import { explain } from '../../policies/rules.ts';
import type { Draft } from '../ledger/draft.ts';
import { type Asking, answers, covers, requestApproval } from './asking.ts';
import { type Authority, askingToo, authorityOver } from './authority.ts';
import { type ActionDef, definitionOf, type RunKind, type Terms } from './kind.ts';
import { exhausted } from './limits.ts';
import { screenFor } from './screening.ts';

/** Either the agent's answer, or an action that is now recorded as started: the agent's, or the screening of it. */
export type Verdict = Reply | { is: 'started'; id: string } | { is: 'screening'; id: string };

const MOST_APPROVALS = 50;
const UNSURE = { rule: 'unsure', why: 'the agent is not confident' };

export function close(draft: Draft, run: Run, cause: Closing['cause'], reason: string): Reply {
  draft.add({ type: 'run.closing', run: run.id, cause, reason, restore: true });
  return { is: 'stop', why: reason };
}

/** One step of a live run, as it goes through the checks. */
interface Case {
  terms: Terms;
  draft: Draft;
  run: Run;
  kind: RunKind;
  facts: unknown;
  attempt: { run: string; id: string; step: number; action: Action };
}

/** The gate's checks of a new step of a live run, in order. What they decide is added to `draft`. */
export function check(terms: Terms, draft: Draft, run: Run, { step, action, unsure }: Proposal): Verdict {
  if (action.name === DONE) return close(draft, run, 'done', 'the agent is done');
  const kind = terms.kindOf(run);
  const facts = kind.facts(run, draft);
  const attempt = { run: run.id, id: `${run.id}/${step}`, step, action };
  const it: Case = { terms, draft, run, kind, facts, attempt };

  const definition = definitionOf(kind.actions, action.name);
  const input = definition?.input.safeParse(action.input);
  if (!definition || !input?.success) return refuse(it, action.name, `${action.name} with this input is not an action`);
  const { effect, isIdle } = definition;
  const title = definition.title(input.data, facts);

  const missing = definition.missing(input.data, facts);
  if (missing.length > 0) return refuse(it, title, missing.join('; '));

  const { active } = serviceState(draft, run.service);
  if ((effect === 'change' || definition.needsTurn) && active && active !== run.id)
    return queue(it, 'turn', `waiting for ${active} to end`);

  const authorityOf = authorityOver(terms, run, facts, draft, draft.now);
  const ruled = authorityOf(action);
  const authority = unsure ? { ...ruled, ...askingToo(ruled, [UNSURE]), lapsesInMs: undefined } : ruled;
  const { answer, reasons, level, closed, locks } = authority;
  if (answer === 'deny')
    return close(draft, run, 'stopped', `policy forbids the agent to ${title}: ${explain(reasons)}`);

  const reserved = definition.cost?.(input.data, facts);
  const limit = exhausted(terms, draft, run, reserved);
  if (limit) return close(draft, run, 'stopped', limit);

  if (authority.heldBy) return close(draft, run, 'held', authority.heldBy);
  if (authority.waitFor) return queue(it, 'turn', authority.waitFor);
  if (closed) return queue(it, 'window', `waiting to ${title}: ${closed.why}`, closed.checkInMs);

  const asking = { run, action, effect, authority, now: draft.now };
  const granted = run.approvals.find((each) => each.status === 'approved' && covers(each, asking));
  if (answer === 'ask' && !granted) {
    const again = () => check(terms, draft, draft.get('run', run.id) as Run, { step, action, unsure, claims: [] });
    return ask(it, asking, title, authorityOf) ?? again();
  }

  const crowded = waitForRoom(it, locks);
  if (crowded) return crowded;

  // Last, so that a model is paid only for an action that would start now, and judges the facts as they then are.
  if (answer === 'screen' && !granted) return screen(it, authority);

  const approval = answer !== 'allow' && granted ? { id: granted.id, by: granted.by.join(' and ') } : undefined;
  const permit = { level, rules: reasons.map(({ rule }) => rule), approval };
  const held = locks.length > 0 ? locks : undefined;
  draft.add({ type: 'action.started', ...attempt, title, effect, permit, locks: held, reserved, isIdle });
  return { is: 'started', id: attempt.id };
}

/** A refusal is an observation that the agent may learn from, but it is not free. */
function refuse({ terms, draft, run, attempt }: Case, title: string, why: string): Reply {
  const limit = exhausted(terms, draft, run);
  if (limit) return close(draft, run, 'stopped', limit);
  draft.add({ type: 'action.refused', ...attempt, title, why });
  return { is: 'done', observation: { ok: false, result: 'refused', summary: why } };
}

function queue({ draft, run, attempt: { action } }: Case, what: Queue, why: string, ms?: number): Reply {
  if (run.waiting?.why !== why) draft.add({ type: 'run.queued', run: run.id, for: what, why, action });
  return { is: 'wait', ms };
}

/** Undefined if a person has answered already, for the whole merge. */
function ask(
  { terms, draft, run, kind, facts }: Case,
  asking: Asking,
  title: string,
  authorityOf: (action: Action) => Authority,
): Reply | undefined {
  const { level, lapsesInMs, reasons } = asking.authority;
  if (level === 'afk' && !lapsesInMs)
    return close(draft, run, 'escalated', `a person must decide whether to ${title}: ${explain(reasons)}`);
  const open = openApproval(run);
  if (open && (covers(open, asking) || draft.now >= open.expiresAt)) return { is: 'wait' };
  if (run.approvals.length >= MOST_APPROVALS)
    return close(draft, run, 'stopped', 'the agent keeps asking for approval');
  requestApproval(draft, asking, { kind, facts, authorityOf }, lapsesInMs ?? terms.limits(run.service).approvalMs);
  return draft.get('run', run.id)?.waiting ? { is: 'wait' } : undefined;
}

function waitForRoom(it: Case, wanted: string[]): Reply | undefined {
  const { terms, draft, run } = it;
  const { working, locks } = fleetOf(draft);
  const taken = wanted.find((lock) => Object.hasOwn(locks, lock) && locks[lock] !== run.id);
  if (taken) return queue(it, 'turn', `waiting for the lock on ${taken}`);
  const isFull = takesTurns(run.service) && working.length >= terms.concurrency && !working.includes(run.id);
  return isFull ? queue(it, 'slot', `waiting, since ${terms.concurrency} runs are under way`) : undefined;
}

function screen({ terms, draft, run, kind, facts, attempt }: Case, authority: Authority): Verdict {
  const action = screenFor(kind, facts, attempt.action, authority);
  const screener = kind.remedies[action.name] as ActionDef;
  const reserved = screener.cost?.(action.input, facts);
  const limit = exhausted(terms, draft, run, reserved);
  if (limit) return close(draft, run, 'stopped', limit);
  const id = `${attempt.id}-screen${run.actions.length}`;
  const title = screener.title(action.input, facts);
  draft.add({ type: 'action.started', run: run.id, id, action, reserved, title, effect: 'think' });
  return { is: 'screening', id };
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
