import type { Scope } from '../../domain/state.ts';
import { count } from '../../domain/text.ts';
import { liftedToo, type ResumeReport } from '../../domain/views.ts';
import { post } from '../data/api.ts';
import { useRole } from '../data/summary.ts';
import { useAction } from '../data/use-action.ts';

export function Resume({ scope }: { scope: Scope }) {
  const [act, isBusy] = useAction();
  const resume = async () => {
    const report = await post<ResumeReport>('/resume', { scope });
    return [`The halt is lifted, and ${count(report.runs.length, 'run')} resumed.`, ...liftedToo(report)].join(' ');
  };
  return (
    useRole('operate') && (
      <button type="button" disabled={isBusy} onClick={() => act(resume)}>
        Resume
      </button>
    )
  );
}
