// A person's answer to a question of the gate's.
import { InputError } from '../../domain/errors.ts';
import { NotEntitled, type Person } from '../../domain/people.ts';
import type { Approval, Run } from '../../domain/run.ts';
import type { Attention } from '../../domain/standing.ts';
import { approversNeeded } from '../../domain/state.ts';
import { type ApprovalView, approvalView } from '../../domain/views.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { openApprovals, questionsOpen } from './joint-approvals.ts';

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
