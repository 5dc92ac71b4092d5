import type { RunDetail } from '../../domain/run-detail.ts';
import { CODING } from '../../domain/standing.ts';
import { runPath } from '../../domain/views.ts';
import { to } from '../data/route.ts';
import { useOpened } from '../data/use-opened.ts';
import { useView } from '../data/use-view.ts';
import { Approval } from '../parts/approval.tsx';
import { Heading, Loaded } from '../parts/layout.tsx';
import { Resume } from '../parts/resume.tsx';
import { Ago, Outside, RunLink, Sha, StatusBadge } from '../parts/text.tsx';
import { Budget } from './budget.tsx';
import { Change, Manifests } from './change.tsx';
import { Measurements } from './measurements.tsx';
import { Plan } from './plan.tsx';
import { Story } from './story.tsx';
import { Tasks } from './tasks.tsx';

/** Reading a run is not seeing it. `useOpened` says when that happens. */
export const useRun = (id: string) => useView<RunDetail>(`${runPath(id)}?detail&peek`, { run: id });

function Run({ run }: { run: RunDetail }) {
  const { id, service, sha, title, status, reason, by, trigger, startedAt, endedAt, supersededBy, approval } = run;
  const evidence = useOpened(id);
  const doing = reason === 'under way' && run.story.findLast(({ action }) => action)?.action?.title;
  return (
    <>
      <div className="run-head">
        <Heading title={title || id}>
          <StatusBadge status={status} />
          {status === 'halted' && <Resume scope={{ run: id }} />}
        </Heading>
        <p>{doing ? `Now: ${doing}` : reason}</p>
        <p className="meta muted">
          <span>
            {service} <Sha sha={sha} />
          </span>
          <span>
            {by ? `started by ${by}` : trigger === 'merge' ? 'merged' : 'started'} <Ago at={startedAt} />
          </span>
          {supersededBy && <RunLink id={supersededBy}>superseded by {supersededBy}</RunLink>}
          {run.links.map(({ environment, url }) => (
            <Outside key={environment} url={url}>
              {environment}
            </Outside>
          ))}
          <a href={to('audit', id)}>ledger entries</a>
        </p>
      </div>
      {approval && <Approval key={approval.id} approval={approval} />}
      <Plan steps={run.plan} hasEnded={!!endedAt} />
      <div className="run" ref={endedAt ? evidence : undefined}>
        <div className="stack">
          <Measurements run={run} />
          <Story run={run} />
        </div>
        <div className="stack">
          {service === CODING && <Tasks run={id} />}
          {run.change && <Change change={run.change} />}
          {run.manifestEdits.length > 0 && <Manifests run={run} />}
          <Budget spent={run.spent} limits={run.limits} />
        </div>
      </div>
    </>
  );
}

export const RunPage = ({ id }: { id: string }) => <Loaded view={useRun(id)}>{(run) => <Run run={run} />}</Loaded>;
