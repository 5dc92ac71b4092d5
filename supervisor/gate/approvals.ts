import { InputError } from '../../domain/errors.ts';
import { NotEntitled, type Person } from '../../domain/people.ts';
import type { Action } from '../../domain/protocol.ts';
import type { Approval, Effect, Run } from '../../domain/run.ts';
import type { Attention } from '../../domain/standing.ts';
import { actionKey, approversNeeded } from '../../domain/state.ts';
import { count, short } from '../../domain/text.ts';
import { type ApprovalView, approvalView } from '../../domain/views.ts';
import { explain } from '../../policies/rules.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Authority } from './authority.ts';
import { jointId, openApprovals, questionsOpen } from './joint-approvals.ts';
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

export interface Answer {
  approved: boolean;
  by: Person;
  /** Approve the action that asked, and not the plan after it. */
  onlyFirst?: boolean;
  comment?: string;
  attention?: Attention;
}

/** Why a rule that bars the author bars this person. Someone who cannot be told apart from the author is barred too. */
function barred({ reasons, authors }: Approval, { name, forge, email }: Person): string | undefined {
  const rule = reasons.find(({ notAuthor }) => notAuthor)?.rule;
  if (!rule) return undefined;
  const among = (names: string[], own?: string) => names.some((each) => each.toLowerCase() === own?.toLowerCase());
  if (among(authors.logins, forge) || among(authors.emails, email))
    return `${name} wrote part of this change, and ${rule} wants someone else`;
  const lacking = !email ? 'email' : authors.logins.length > 0 && !forge ? 'forge' : undefined;
  return lacking && `${rule} bars the author, and belay.yaml gives no \`${lacking}\` for ${name} to tell by`;
}

export function answerApproval(ledger: Ledger, id: string, answer: Answer): Promise<ApprovalView> {
  return ledger.write(async (draft) => {
    const owner = id.replace(/\.\w+$/, '');
    const merge = ledger.get('merge', owner);
    const stamped = answer.attention?.isStamp;
    if (!merge) return answerOne(draft, await ledger.run(owner), id, { ...answer, stamped });

    const view = openApprovals(ledger).find((each) => each.id === id);
    const earlier = merge.approvals[id];
    if (!view)
      throw new InputError(earlier ? `${id} was already approved by ${earlier.by}.` : `${id} is no longer open.`);
    const asking = questionsOpen(ledger).filter(({ approval }) => approval.joint === id);
    for (const [index, { run, approval }] of asking.entries())
      answerOne(draft, run, approval.id, { ...answer, stamped, attention: index === 0 ? answer.attention : undefined });
    const by = answer.by.name;
    if (answer.approved && !answer.onlyFirst)
      draft.add({
        type: 'merge.approved',
        id: merge.id,
        joint: id,
        by,
        stamped,
        expiresAt: Date.parse(view.expiresAt),
      });
    for (const run of answer.approved ? [] : Object.keys(merge.runs)) {
      if (draft.get('run', run)?.closing || !draft.get('run', run)) continue;
      draft.add({ type: 'run.closing', run, cause: 'rejected', reason: `${by} rejected ${id}`, restore: true });
    }
    return { ...view, approvedBy: [by] };
  });
}

function answerOne(
  draft: Draft,
  run: Run | undefined,
  id: string,
  { by: person, approved, ...answer }: Answer & { stamped?: boolean },
): ApprovalView {
  const by = person.name;
  const approval = run?.approvals.find((each) => each.id === id);
  if (!run || !approval) throw new InputError(`There is no approval "${id}". \`belay approvals\` lists the open ones.`);
  if (approval.status === 'approved' || approval.status === 'rejected') {
    throw new InputError(`${id} was already ${approval.status} by ${approval.by.join(' and ')}.`);
  }
  if (draft.now >= approval.expiresAt) throw new InputError(`${id} has expired. \`belay retry ${run.id}\` asks again.`);
  if (approval.status !== 'open')
    throw new InputError(`${id} is no longer needed: ${run.closing?.reason ?? 'the run has moved on'}.`);
  if (approved && approval.by.includes(by))
    throw new InputError(`You have already approved ${id}. It needs someone else too.`);
  const bar = approved && barred(approval, person);
  if (bar) throw new NotEntitled(`${bar}.`);

  const answered = { run: run.id, id, by, ...answer };
  const isLast = !approved || approval.by.length + 1 >= approversNeeded(approval);
  draft.add(isLast ? { type: 'approval.decided', ...answered, approved } : { type: 'approval.signed', ...answered });
  const view = approvalView(run, draft.get('run', run.id)?.approvals.find((each) => each.id === id) as Approval);
  if (!approved) {
    const reason = `${by} rejected ${id}${answer.comment ? `: ${answer.comment}` : ''}`;
    draft.add({ type: 'run.closing', run: run.id, cause: 'rejected', reason, restore: true });
  }
  return view;
}
