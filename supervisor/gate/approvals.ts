import { InputError } from '../../domain/errors.ts';
import type { Event } from '../../domain/events.ts';
import type { Action } from '../../domain/protocol.ts';
import { type Approval, actionKey, type Effect, type Run } from '../../domain/state.ts';
import { short } from '../../domain/text.ts';
import { type ApprovalView, approvalView } from '../../domain/views.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Authority, explain } from './authority.ts';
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
  return (
    cover !== undefined &&
    now < approval.expiresAt &&
    // A read that follows the approved change sees the baseline that this change made.
    (effect !== 'change' || cover.baseline === authority.baseline) &&
    authority.reasons.every(({ rule }) => approval.reasons.some((shown) => shown.rule === rule))
  );
}

/** Asks for the action, and with it the rest of the agent's plan as far as the next leg. */
export function requestApproval(
  { run, action, authority, now }: Asking,
  { kind, facts, authorityOf }: { kind: RunKind; facts: unknown; authorityOf(action: Action): Authority },
  validForMs: number,
): Event[] {
  const place = run.plan.findIndex((step) => actionKey(step.action) === actionKey(action));
  const covered: Approval['covers'] = [];
  const reasons = new Map<string, Approval['reasons'][number]>();
  for (const planned of [action, ...(place < 0 ? [] : run.plan.slice(place + 1).map((step) => step.action))]) {
    const definition = definitionOf(kind.actions, planned.name);
    const input = definition?.input.safeParse(planned.input);
    if (!definition || !input?.success) break;
    const { leg, baseline, answer, reasons: why } = planned === action ? authority : authorityOf(planned);
    if (leg !== authority.leg || answer === 'deny') break;
    covered.push({ action: planned, title: definition.title(input.data, facts), baseline });
    if (answer === 'ask') for (const reason of why) reasons.set(reason.rule, reason);
  }

  const id = `${run.id}.${run.approvals.length + 1}`;
  const actions = covered.map((cover) => cover.action);
  const request = { id, covers: covered, reasons: [...reasons.values()], expiresAt: now + validForMs };
  const text = `${run.service} ${short(run.sha)} needs approval to ${covered[0]?.title}: ${explain(request.reasons)}. Run \`belay approve ${id}\`.`;
  return [
    { type: 'approval.requested', run: run.id, ...request, evidence: kind.evidence(actions, facts) },
    {
      type: 'message.queued',
      notice: { topic: 'approval', page: false, text, service: run.service, run: run.id, sha: run.sha },
    },
  ];
}

export interface Answer {
  approved: boolean;
  by: string;
  /** Approve the action that asked, and not the plan after it. */
  onlyFirst?: boolean;
  comment?: string;
}

export function answerApproval(ledger: Ledger, id: string, answer: Answer): Promise<ApprovalView> {
  return ledger.write(async (draft) => {
    const run = await ledger.run(id.replace(/\.\d+$/, ''));
    const approval = run?.approvals.find((each) => each.id === id);
    if (!run || !approval)
      throw new InputError(`There is no approval "${id}". \`belay approvals\` lists the open ones.`);
    if (approval.by) throw new InputError(`${id} was already ${approval.status} by ${approval.by}.`);
    if (draft.now >= approval.expiresAt)
      throw new InputError(`${id} has expired. \`belay retry ${run.id}\` asks again.`);
    if (approval.status !== 'open') {
      throw new InputError(`${id} is no longer needed: ${run.closing?.reason ?? 'the run has moved on'}.`);
    }
    draft.add({ type: 'approval.decided', run: run.id, id, ...answer });
    if (!answer.approved) {
      const reason = `${answer.by} rejected ${id}${answer.comment ? `: ${answer.comment}` : ''}`;
      draft.add({ type: 'run.closing', run: run.id, cause: 'rejected', reason, restore: true });
    }
    return approvalView(run, { ...approval, covers: approval.covers.slice(0, answer.onlyFirst ? 1 : undefined) });
  });
}
