import type { Scope } from '../../domain/state.ts';
import { count } from '../../domain/text.ts';
import { post } from '../data/api.ts';
import { useRole } from '../data/summary.ts';
import { useAction } from '../data/use-action.ts';

export function Resume({ scope }: { scope: Scope }) {
  const [act, isBusy] = useAction();
  const resume = async () => {
    const { runs } = await post<{ runs: string[] }>('/resume', { scope });
    return `The halt is lifted, and ${count(runs.length, 'run')} resumed.`;
  };
  return (
    useRole('operate') && (
      <button type="button" disabled={isBusy} onClick={() => act(resume)}>
        Resume
      </button>
    )
  );
}
