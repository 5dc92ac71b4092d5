// One answer for a whole merge. Each run still gets an approval of its own, over its own baseline and actions.
import { createHash } from 'node:crypto';
import type { Merge } from '../../domain/fleet.ts';
import type { Approval, Reason, Run } from '../../domain/run.ts';
import { openApproval } from '../../domain/state.ts';
import { count, some } from '../../domain/text.ts';
import { type ApprovalView, approvalView } from '../../domain/views.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Setting } from './kind.ts';

/** Only a question that is the same for every service can be answered for all of them. A migration is not. */
export function jointId(
  { merge }: Run,
  { leg, subject }: Pick<Setting, 'leg' | 'subject'>,
  reasons: Reason[],
): string | undefined {
  if (!merge || !reasons.every(({ general }) => general)) return undefined;
  const question = [leg, subject, ...reasons.map(({ rule }) => rule).sort()].join('\n');
  return `${merge}.${createHash('sha256').update(question).digest('hex').slice(0, 6)}`;
}

export const questionsOpen = (ledger: Ledger): { run: Run; approval: Approval }[] =>
  ledger.all('run').flatMap((run) => {
    const approval = openApproval(run);
    return approval && approval.expiresAt > ledger.now() ? [{ run, approval }] : [];
  });

export function openApprovals(ledger: Ledger): ApprovalView[] {
  const groups = new Map<string, ReturnType<typeof questionsOpen>>();
  for (const question of questionsOpen(ledger)) {
    const id = (ledger.get('merge', question.run.merge ?? '') && question.approval.joint) || question.approval.id;
    groups.set(id, [...(groups.get(id) ?? []), question]);
  }
  return [...groups].map(([id, questions]) => {
    const [{ run, approval }] = questions as [(typeof questions)[number]];
    const view = approvalView(run, approval);
    if (id === approval.id) return view;
    const open = Object.keys((ledger.get('merge', run.merge ?? '') as Merge).runs).flatMap(
      (each) => ledger.get('run', each)?.service ?? [],
    );
    const each = questions
      .slice(0, 10)
      .flatMap(({ run, approval }) =>
        approval.evidence
          .filter(([label]) => label !== 'commits' && label !== 'merged')
          .map(([label, text]): [string, string] => [run.service, `${label}: ${text}`]),
      );
    const covered = `those of ${count(open.length, 'service')} that only these commits change, each once its own evidence is in: ${some(open, 20)}`;
    return {
      ...view,
      id,
      service: some(open),
      evidence: [
        ['covers', covered],
        ...approval.evidence.filter(([label]) => label === 'commits' || label === 'merged'),
        ...each,
      ],
    };
  });
}
