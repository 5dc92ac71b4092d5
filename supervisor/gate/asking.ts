// What the gate asks a person, and what their approval then covers.
import type { Action } from '../../domain/protocol.ts';
import type { Approval, Effect, Run } from '../../domain/run.ts';
import { actionKey, approversNeeded } from '../../domain/state.ts';
import { count, short } from '../../domain/text.ts';
import { explain } from '../../policies/rules.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Authority } from './authority.ts';
import { jointId } from './joint-approvals.ts';
import { definitionOf, type RunKind } from './kind.ts';

export interface Asking {
  run: Run;
  action: Action;
  effect: Effect;
  authority: Authority;
  now: number;
}

/** True if the person was shown this very action, over this baseline, with every reason that now applies. */
export function covers(approval: Approval, { action, effect, authority, now }: Asking): boolean {
  const cover = approval.covers.find((each) => actionKey(each.action) === actionKey(action));
  // A read that follows the approved change sees the baseline that this change made.
  return (
    cover !== undefined &&
    (effect !== 'change' || cover.baseline === authority.baseline) &&
    answers(approval, authority, now)
  );
}

export const answers = (approval: Approval, authority: Authority, now: number): boolean =>
  now < approval.expiresAt &&
  approversNeeded(authority) <= approversNeeded(approval) &&
  authority.reasons.every(({ rule, notAuthor }) =>
    approval.reasons.some((shown) => shown.rule === rule && shown.notAuthor === notAuthor),
  );

/** Asks for the action, and with it the rest of the agent's plan as far as the next leg. */
export function requestApproval(
  draft: Draft,
  { run, action, authority, now }: Asking,
  { kind, facts, authorityOf }: { kind: RunKind; facts: unknown; authorityOf(action: Action): Authority },
  validForMs: number,
): void {
  const place = run.plan.findIndex((step) => actionKey(step.action) === actionKey(action));
  const covered: Approval['covers'] = [];
  const reasons = new Map<string, Approval['reasons'][number]>();
  for (const planned of [action, ...(place < 0 ? [] : run.plan.slice(place + 1).map((step) => step.action))]) {
    const definition = definitionOf(kind.actions, planned.name);
    const input = definition?.input.safeParse(planned.input);
    if (!definition || !input?.success) break;
    if (definition.effect === 'think' && planned !== action) continue;
    const { leg, baseline, answer, reasons: why } = planned === action ? authority : authorityOf(planned);
    if (leg !== authority.leg || answer === 'deny') break;
    covered.push({ action: planned, title: definition.title(input.data, facts), baseline });
    if (answer === 'ask') for (const reason of why) reasons.set(reason.rule, reason);
  }

  const id = `${run.id}.${run.approvals.length + 1}`;
  const actions = covered.map((cover) => cover.action);
  const request = {
    id,
    covers: covered,
    reasons: [...reasons.values()],
    authors: authority.authors,
    expiresAt: now + validForMs,
  };
  // A run uses its merge's answer once. If it has to ask the same again, something has changed.
  const candidate = jointId(run, authority, request.reasons);
  const joint = run.approvals.some((earlier) => earlier.joint === candidate) ? undefined : candidate;
  const merge = joint ? draft.get('merge', run.merge ?? '') : undefined;
  const isAsking = (id: string) =>
    draft.get('run', id)?.approvals.some((each) => each.status === 'open' && each.joint === joint);
  const isAskedAlready = merge && Object.keys(merge.runs).some(isAsking);
  const standing = merge?.approvals[joint ?? ''];
  draft.add({ type: 'approval.requested', run: run.id, ...request, joint, evidence: kind.evidence(actions, facts) });
  if (standing && now < standing.expiresAt) {
    draft.add({
      type: 'approval.decided',
      run: run.id,
      id,
      approved: true,
      by: standing.by,
      stamped: standing.stamped,
      comment: `as part of ${joint}`,
    });
  } else if (!isAskedAlready) {
    const who = merge
      ? `The merge of ${short(run.sha)} (${count(Object.keys(merge.runs).length, 'service')})`
      : `${run.service} ${short(run.sha)}`;
    const text = `${who} needs approval to ${covered[0]?.title}: ${explain(request.reasons)}. Run \`belay approve ${merge ? joint : id}\`.`;
    draft.add({
      type: 'message.queued',
      notice: { topic: 'approval', page: false, text, service: run.service, run: run.id, sha: run.sha },
    });
  }
}
