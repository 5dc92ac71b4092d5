import type { PlannedStep } from '../../domain/run-detail.ts';
import { Panel } from '../parts/layout.tsx';
import { Mark, type Tone } from '../parts/text.tsx';

const TONES: Record<PlannedStep['state'], Tone> = { done: 'good', failed: 'bad', running: 'moving', planned: 'plain' };

export function Plan({ steps, hasEnded }: { steps: PlannedStep[]; hasEnded: boolean }) {
  /** Consecutive steps in one place. */
  const legs: { place?: string; first: number; steps: (PlannedStep & { index: number })[] }[] = [];
  for (const [index, step] of steps.entries()) {
    const last = legs.at(-1);
    if (last && last.place === step.environment) last.steps.push({ ...step, index });
    else legs.push({ place: step.environment, first: index, steps: [{ ...step, index }] });
  }
  const isUnfinished = steps.some(({ state }) => state === 'planned');
  return (
    steps.length > 0 && (
      <Panel
        title="Plan"
        aside={isUnfinished && `dashed steps ${hasEnded ? 'were not taken' : 'are the agent’s intent'}`}
      >
        <div className="plan">
          {legs.map(({ place, first, steps }) => (
            <div key={first}>
              <small className="muted">{place}</small>
              <ol>
                {steps.map(({ index, name, state, expects }) => (
                  <li key={index} className={state} title={expects && `expects: ${expects}`}>
                    <Mark tone={TONES[state]} /> {name}
                    <span className="unseen">, {state}</span>
                  </li>
                ))}
              </ol>
            </div>
          ))}
        </div>
      </Panel>
    )
  );
}
