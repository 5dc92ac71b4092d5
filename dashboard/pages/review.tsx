import { useState } from 'react';
import type { Mark } from '../../domain/events.ts';
import type { RunDetail } from '../../domain/run-detail.ts';
import { count } from '../../domain/text.ts';
import type { ReviewView } from '../../domain/trust-views.ts';
import { post } from '../data/api.ts';
import { useSummary } from '../data/summary.ts';
import { useOpened } from '../data/use-opened.ts';
import { useView } from '../data/use-view.ts';
import { Answer, type Choice } from '../parts/answer.tsx';
import { Empty, Heading, Loaded } from '../parts/layout.tsx';
import { Ago, Badge, RunLink, StatusBadge } from '../parts/text.tsx';
import { Change } from '../run/change.tsx';
import { Measurements } from '../run/measurements.tsx';
import { useRun } from '../run/page.tsx';
import { Story } from '../run/story.tsx';

type Decision = ReviewView['decisions'][number];

const Evidence = ({ run }: { run: RunDetail }) => (
  <div ref={useOpened(run.id)} className="stack">
    <Measurements run={run} />
    {run.change && <Change change={run.change} />}
    <Story run={run} startsWithClaims={false} />
  </div>
);

function Case({ run, title, status, reason, dispute }: Decision) {
  const view = useRun(run);
  const choice = (label: string, mark: Mark, look: Choice['look']): Choice => ({
    label,
    look,
    send: async (comment) =>
      (await post<{ says: string }>(`/review/${encodeURIComponent(run)}/${mark}`, { comment })).says,
  });
  return (
    <article className="stack" aria-label={`Decision ${run}`}>
      <section className="panel verdict">
        <header>
          <h2>
            <RunLink id={run}>{title || run}</RunLink>
          </h2>
          <StatusBadge status={status} />
        </header>
        <p>{reason}</p>
        {dispute && (
          <p className="bad">
            {dispute.by} disagrees{dispute.comment && `: ${dispute.comment}`}
          </p>
        )}
        {dispute ? (
          <Answer hint="How it was settled" choices={[choice('Resolve', 'resolve', 'primary')]} />
        ) : (
          <Answer choices={[choice('Agree', 'agree', 'primary'), choice('Disagree', 'disagree', 'danger')]} />
        )}
      </section>
      <Loaded view={view}>{(detail) => <Evidence run={detail} />}</Loaded>
    </article>
  );
}

function Queue({ decisions }: Pick<ReviewView, 'decisions'>) {
  const [chosen, choose] = useState<string>();
  const current = decisions.find(({ run }) => run === chosen) ?? decisions[0];
  if (!current) return <Empty>Nothing is waiting for review.</Empty>;
  // A new decision may reorder the list, and must not change what the buttons are about.
  if (current.run !== chosen) choose(current.run);
  return (
    <div className="review">
      <ul className="panel rows queue" aria-label="Decisions">
        {decisions.map(({ run, service, title, status, at, isOverdue, dispute }) => (
          <li key={run}>
            <button type="button" aria-current={run === current.run} onClick={() => choose(run)}>
              <strong className="line">{title || run}</strong>
              <span className="muted">
                {service} · {status} · <Ago at={at} />
              </span>
              {(dispute || isOverdue) && <Badge tone="waiting">{dispute ? 'disputed' : 'overdue'}</Badge>}
            </button>
          </li>
        ))}
      </ul>
      <Case key={current.run} {...current} />
    </div>
  );
}

export function Review() {
  const view = useView<ReviewView>('/review');
  const waiting = useSummary().decisions;
  const unlisted = view.data?.unlisted ?? 0;
  return (
    <>
      <Heading title="Review">
        <span className="muted">
          {count(waiting, 'decision')} made without a person
          {unlisted > 0 && `, and ${unlisted} more that are not listed`}
        </span>
      </Heading>
      <Loaded view={view}>{({ decisions }) => <Queue decisions={decisions} />}</Loaded>
    </>
  );
}
