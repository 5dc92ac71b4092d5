import type { Entry } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import type { RunDetail } from '../../domain/run-detail.ts';
import { type RunStory, runView } from '../../domain/views.ts';
import { foldRun } from '../ledger/history.ts';
import type { Supervisor } from '../supervisor.ts';
import { runNamed } from './releases.ts';
import { detailOf } from './run-detail.ts';
import { storyOf } from './story.ts';

/** Below the idle limits of proxies and clients. */
const LONG_POLL_MS = 20_000;

/** With `after`, only the newer lines, waiting a while for one if the run is open. */
export async function story(supervisor: Supervisor, id: string, after?: number): Promise<RunStory> {
  const { ledger } = supervisor;
  let wake = () => {};
  const news = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const onWritten = (entries: Entry[]) => entries.some(({ event }) => 'run' in event && event.run === id) && wake();
  const timer = setTimeout(wake, LONG_POLL_MS);
  ledger.on('written', onWritten);
  try {
    const view = await storySince(supervisor, id, after ?? 0);
    if (after === undefined || view.story.length > 0 || view.endedAt) return view;
    await news;
    return await storySince(supervisor, id, after);
  } finally {
    clearTimeout(timer);
    ledger.off('written', onWritten);
  }
}

async function historyOf(supervisor: Supervisor, id: string): Promise<[Run, Entry[]]> {
  const entries = await supervisor.ledger.history.entries(id);
  return [foldRun(entries) ?? (await runNamed(supervisor, id)), entries];
}

const told = (run: Run, entries: Entry[]): RunStory => ({ ...runView(run), spent: run.spent, story: storyOf(entries) });

async function storySince(supervisor: Supervisor, id: string, after: number): Promise<RunStory> {
  const [run, entries] = await historyOf(supervisor, id);
  const newer = entries.filter(({ seq }) => seq > after);
  return told(run, newer);
}

export async function detailedStory(supervisor: Supervisor, id: string): Promise<RunDetail> {
  const [run, entries] = await historyOf(supervisor, id);
  return { ...told(run, entries), ...detailOf(supervisor, run, entries) };
}
