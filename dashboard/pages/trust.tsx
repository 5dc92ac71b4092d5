import { type Drill, LEVEL_AT, type Rung } from '../../domain/standing.ts';
import { formatDuration } from '../../domain/text.ts';
import { recordInWords, type TrustView } from '../../domain/trust-views.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Facts, Heading, Loaded, Panel, useFirst, useServiceFilter } from '../parts/layout.tsx';
import { Ago, Badge, RunLink, Sentence } from '../parts/text.tsx';

const RUNGS: [Rung, string][] = [
  [1, 'each action reviewed'],
  [2, 'reviewed daily'],
  [3, 'wider, reviewed weekly'],
  [4, 'outcomes reviewed'],
];

const Lines = ({ texts }: { texts: string[] }) =>
  texts.map((text) => (
    <p key={text}>
      <Sentence text={text} />
    </p>
  ));

const Evals = ({ evals, lastEvals }: TrustView) => (
  <>
    <Badge tone={evals === 'passed' ? 'good' : evals === 'failed' ? 'bad' : 'waiting'}>{evals}</Badge>{' '}
    {lastEvals && (
      <>
        {lastEvals.passed} passed, {lastEvals.failed} failed · <Ago at={lastEvals.at} />
        <Lines texts={lastEvals.failures ?? []} />
      </>
    )}
  </>
);

function Moves({ moves }: TrustView) {
  const [shown, more] = useFirst(moves, 3);
  if (moves.length === 0) return <span className="muted">none yet</span>;
  return (
    <>
      {shown.map(({ at, from, to, why }) => (
        <p key={`${at} ${to}`}>
          <strong className={to > from ? 'good' : 'bad'}>
            {to > from ? '↑' : '↓'} {from} to {to}
          </strong>{' '}
          <Sentence text={why} /> · <Ago at={at} />
        </p>
      ))}
      {more}
    </>
  );
}

function Standing({ view }: { view: TrustView }) {
  const { service, rung, configured, mode, lacks } = view;
  return (
    <Panel title={service} aside={`ceiling: ${configured}${mode === 'observe' ? ' · only observing' : ''}`}>
      <ol className="ladder" aria-label="The ladder">
        {RUNGS.map(([each, note]) => (
          <li key={each} className={each <= rung ? 'reached' : ''} aria-current={each === rung ? 'step' : undefined}>
            <strong>
              {each} {LEVEL_AT[each]}
            </strong>
            <small>{note}</small>
          </li>
        ))}
      </ol>
      <Facts
        rows={[
          [rung < 4 ? `rung ${rung + 1} lacks` : 'next rung', rung < 4 ? <Lines texts={lacks} /> : 'this is the top'],
          ['record', recordInWords(view)],
          ['evals', <Evals key="evals" {...view} />],
          ['moves', <Moves key="moves" {...view} />],
        ]}
      />
    </Panel>
  );
}

function Drills({ drills }: { drills: Drill[] }) {
  const [shown, more] = useFirst(drills, 3);
  if (drills.length === 0) return <Empty>None has been held. `belay drill` holds one.</Empty>;
  return (
    <>
      <ul className="rows notes">
        {shown.map(({ run, at, ok, ms, problem }) => (
          <li key={run}>
            <Badge tone={ok ? 'good' : 'bad'}>{ok ? 'passed' : 'failed'}</Badge>
            <span>
              <RunLink id={run}>{ok ? `every process was gone in ${formatDuration(ms)}` : problem}</RunLink>
            </span>
            <Ago at={at} />
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

export function Trust() {
  const view = useView<TrustView[]>('/trust', { paceMs: 1000 });
  const drills = useView<Drill[]>('/drills', { paceMs: 1000 });
  const [matches, filter] = useServiceFilter();
  const [shown, more] = useFirst(view.data?.filter(matches) ?? [], 20);
  return (
    <>
      <Heading title="Trust">{(view.data?.length ?? 0) > 5 && filter}</Heading>
      <Panel title="Kill drills" aside="for every service">
        <Loaded view={drills}>{(drills) => <Drills drills={drills} />}</Loaded>
      </Panel>
      <Loaded view={view}>
        {() => (
          <div className="cards">
            {shown.map((each) => (
              <Standing key={each.service} view={each} />
            ))}
          </div>
        )}
      </Loaded>
      {more}
    </>
  );
}
