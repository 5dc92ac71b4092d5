import type { ReactNode } from 'react';
import { type ApprovalView, answered } from '../../domain/views.ts';
import { post } from '../data/api.ts';
import { useOpened } from '../data/use-opened.ts';
import { Answer, type Choice } from './answer.tsx';
import { Facts } from './layout.tsx';
import { Ago, Mark, RunLink } from './text.tsx';

export function Approval({ approval }: { approval: ApprovalView }) {
  const { id, run, service, title, actions, reasons, evidence, approversNeeded, approvedBy, expiresAt } = approval;
  const send =
    (answer: 'approve' | 'reject', onlyFirst?: boolean): Choice['send'] =>
    async (comment) =>
      answered(
        await post(`/approvals/${encodeURIComponent(id)}/${answer}`, { comment, onlyFirst }),
        answer === 'approve',
      );
  const rows: [string, ReactNode][] = [
    ['covers', actions.join(' → ')],
    ...reasons.map(({ rule, why }): [string, ReactNode] => [
      'because',
      <>
        {why} <code className="rule">{rule}</code>
      </>,
    ]),
    ...evidence,
  ];
  if (approversNeeded > 1)
    rows.push(['approvers', `${approvedBy.length} of ${approversNeeded} ${approvedBy.join(', ')}`]);
  return (
    <article className="panel approval" aria-label={`Approval ${id}`}>
      <header>
        <h2>
          <Mark tone="waiting" /> {service} asks to {actions[0]}
        </h2>
        <div className="aside">
          <span>
            expires <Ago at={expiresAt} />
          </span>
        </div>
      </header>
      <div className="beside">
        <div ref={useOpened(id)}>
          <Facts
            rows={[
              [
                'run',
                <RunLink key={run} id={run}>
                  {title}
                </RunLink>,
              ],
              ...rows,
            ]}
          />
        </div>
        <Answer
          choices={[
            { label: 'Approve', look: 'primary', send: send('approve') },
            ...(actions.length > 1 ? [{ label: 'First step only', send: send('approve', true) }] : []),
            { label: 'Reject', look: 'danger', send: send('reject') },
          ]}
        />
      </div>
    </article>
  );
}
