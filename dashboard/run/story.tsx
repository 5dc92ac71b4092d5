import { useState } from 'react';
import type { LogTail, RunDetail } from '../../domain/run-detail.ts';
import { clock } from '../../domain/text.ts';
import { runPath, type StoryLine } from '../../domain/views.ts';
import { query } from '../data/api.ts';
import { useView } from '../data/use-view.ts';
import { Loaded, Panel } from '../parts/layout.tsx';
import { Mark } from '../parts/text.tsx';

type Action = NonNullable<StoryLine['action']>;
const MOST_LINES = 400;

function Log({ run, action }: { run: RunDetail; action: string }) {
  const isLatest = !run.endedAt && run.story.findLast((line) => line.action)?.action?.id === action;
  const path = `${runPath(run.id)}/log${query({ action })}`;
  const view = useView<LogTail>(path, isLatest ? { run: run.id, everyMs: 1000 } : { version: 0 });
  return (
    <Loaded view={view}>
      {({ output, isCut }) => (
        <div className="log">
          <pre>
            {isCut && '… (`belay logs` has the start)\n'}
            {output || 'It printed nothing.'}
          </pre>
        </div>
      )}
    </Loaded>
  );
}

/** An action, with the gate's ruling on it. It opens to the rules' reasons and its commands' output. */
function Act({ run, action: { id, title, permit } }: { run: RunDetail; action: Action }) {
  const [isOpen, setOpen] = useState(false);
  const ruling = permit?.approval ? `approved by ${permit.approval.by}` : `allowed at ${permit?.level}`;
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong>{title}</strong> <small className="muted">{permit ? ruling : 'by the supervisor'}</small>{' '}
        {permit?.rules.map((rule) => (
          <code key={rule} className="rule">
            {rule}
          </code>
        ))}
      </summary>
      {permit?.rules.map((rule) => (
        <p key={rule} className="muted">
          <code className="rule">{rule}</code> {Object.hasOwn(run.rules, rule) && run.rules[rule]}
        </p>
      ))}
      {isOpen && <Log run={run} action={id} />}
    </details>
  );
}

function Line({ run, line }: { run: RunDetail; line: StoryLine }) {
  const { at, phase, claim, tone, text, details = [], rules = [], action } = line;
  const startsATurn = !!action || phase === 'plan' || phase === 'end';
  return (
    <li className={`${claim ? 'claim' : 'fact'} ${startsATurn ? 'turn' : ''}`}>
      <time dateTime={at}>{clock(at)}</time>
      <span className="phase">
        {phase}
        {claim && <span className="unseen"> (the agent’s claim)</span>}
      </span>
      <div>
        {action ? (
          <Act run={run} action={action} />
        ) : (
          <p>
            {tone !== 'plain' && !claim && <Mark tone={tone} />} {text}
          </p>
        )}
        {details.map((detail, index) => (
          <p key={index} className="detail">
            {detail} {rules[index] && <code className="rule">{rules[index]}</code>}
          </p>
        ))}
      </div>
    </li>
  );
}

export function Story({ run, startsWithClaims = true }: { run: RunDetail; startsWithClaims?: boolean }) {
  const [hasClaims, setClaims] = useState(startsWithClaims);
  const [most, setMost] = useState(MOST_LINES);
  const lines = [...run.story.entries()].filter(([, { claim }]) => hasClaims || !claim);
  const legend = (
    <>
      <span className="key fact">recorded fact</span>
      <label className="key claim">
        <input type="checkbox" checked={hasClaims} onChange={({ target }) => setClaims(target.checked)} /> agent’s claim
      </label>
    </>
  );
  return (
    <Panel title="Story" aside={legend}>
      {lines.length > most && (
        <button type="button" className="more" onClick={() => setMost(most + MOST_LINES)}>
          Show earlier
        </button>
      )}
      <ol className="story">
        {lines.slice(-most).map(([index, line]) => (
          <Line key={index} run={run} line={line} />
        ))}
      </ol>
    </Panel>
  );
}
