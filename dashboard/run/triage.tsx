import type { RunDetail, TriagedTest } from '../../domain/run-detail.ts';
import type { Tally } from '../../domain/state.ts';
import { Panel, useFirst } from '../parts/layout.tsx';
import { Badge, type Tone } from '../parts/text.tsx';

const TONES: Record<TriagedTest['verdict'], Tone> = { flaky: 'good', regression: 'bad', undecided: 'waiting' };
const MOST_SQUARES = 80;

/** A square for each run, or for a share of them if there are many. */
function Runs({ label, tally: { runs, failures } }: { label: string; tally: Tally }) {
  const squares = Math.min(runs, MOST_SQUARES);
  const failed = Math.ceil((failures * squares) / runs);
  return (
    <div className="tally">
      <span className="muted">{label}</span>
      <span>{runs > 0 ? `${failures} of ${runs} failed` : 'no record'}</span>
      <span className="squares" aria-hidden>
        {[...Array(squares).keys()].map((square) => (
          <i key={square} className={square < failed ? 'failed' : undefined} />
        ))}
      </span>
    </div>
  );
}

export function Triage({ environment, tests }: RunDetail['triages'][number]) {
  const [shown, more] = useFirst([...tests.entries()], 5);
  return (
    <Panel title={`Flake triage in ${environment}`}>
      <ul className="rows triage">
        {shown.map(([index, { title, verdict, candidate, control }]) => (
          <li key={index}>
            <p>
              <strong>{title}</strong> <Badge tone={TONES[verdict]}>{verdict}</Badge>{' '}
              <span className="muted">{candidate.messages?.join('; ')}</span>
            </p>
            <Runs label="this commit" tally={candidate} />
            <Runs label="up to live" tally={control} />
          </li>
        ))}
      </ul>
      {more}
    </Panel>
  );
}
