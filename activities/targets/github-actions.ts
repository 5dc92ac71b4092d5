import { type ActionsTarget, imageFor } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { formatDuration } from '../../domain/text.ts';
import { lookUntil } from '../../domain/waiting.ts';
import type { GitHubApi } from '../forges/github-api.ts';
import type { News } from '../forges/news.ts';
import { isFinal } from '../http.ts';
import { type Attempt, DEPLOY_MS, QUICK_MS, type Target } from './target.ts';

interface WorkflowRun {
  id: number;
  status: string | null;
  conclusion: string | null;
  html_url: string;
}

/** The run, or until that is known, the newest run from before the dispatch. */
type Note = ({ run: number } | { after: number }) & {
  /** GitHub has said that the dispatch worked. */ isOurs?: boolean;
};

/** The team's own deploy workflow, so that production secrets stay in GitHub. */
export function actionsTarget(
  { api, news, branch }: { api: GitHubApi; news: News; branch: string },
  { workflow: workflow_id, ref = branch, inputs, timeout = DEPLOY_MS }: ActionsTarget,
  { image = '', version }: { image?: string; version: Target['version'] },
): Target {
  const recent = async (signal: AbortSignal) => {
    const query = { workflow_id, event: 'workflow_dispatch', per_page: 20 };
    return (
      await api.call<{ workflow_runs: WorkflowRun[] }>('GET /actions/workflows/{workflow_id}/runs', query, signal)
    ).workflow_runs;
  };
  const read = (run_id: number) => (signal: AbortSignal) =>
    api.call<WorkflowRun>('GET /actions/runs/{run_id}', { run_id }, signal);
  const isOver = ({ status }: WorkflowRun) => status === 'completed';

  /** Following someone else's run does no harm, since the running version has the last word. Cancelling it would. */
  async function find(note: Note, signal: AbortSignal): Promise<number> {
    if ('run' in note) return note.run;
    const newer = async () => (await recent(signal)).filter(({ id }) => id > note.after);
    const runs = await lookUntil(Math.min(timeout, QUICK_MS), signal, newer, (seen) => seen.length > 0);
    if (runs.length === 1) return (runs[0] as WorkflowRun).id;
    throw new Error(
      runs.length === 0
        ? `no run of ${workflow_id} appeared`
        : `${runs.length} runs of ${workflow_id} started at once, and Belay cannot tell which is its own`,
    );
  }

  async function dispatch(sha: string, { signal, remember }: ActionContext): Promise<Note> {
    const after = Math.max(0, ...(await recent(signal)).map(({ id }) => id));
    await remember(JSON.stringify({ after }));
    const filled = Object.entries(inputs).map(([name, value]) => [
      name,
      imageFor(value.replaceAll('{image}', image), sha),
    ]);
    let isOurs = true;
    const post = (more: object) =>
      api.call<{ workflow_run_id?: number } | undefined>(
        'POST /actions/workflows/{workflow_id}/dispatches',
        { workflow_id, ref, inputs: Object.fromEntries(filled), ...more },
        signal,
      );
    const answer = await post({ return_run_details: true })
      // Older Enterprise servers do not know that parameter.
      .catch((error) => (isFinal(error) && error.status === 422 ? post({}) : Promise.reject(error)))
      // A dispatch whose answer was lost may have worked, so it is looked for and never sent twice.
      .catch(async (error) => {
        isOurs = false;
        if (isFinal(error)) await remember('');
        if (isFinal(error) || signal.aborted) throw error;
      });
    const note = answer?.workflow_run_id ? { run: answer.workflow_run_id, isOurs } : { after, isOurs };
    await remember(JSON.stringify(note));
    return note;
  }

  async function deploy(sha: string, context: ActionContext): Promise<Attempt> {
    let id: number;
    try {
      const note: Note = context.note ? JSON.parse(context.note) : await dispatch(sha, context);
      id = await find(note, context.signal);
      await context.remember(JSON.stringify({ run: id, isOurs: note.isOurs }));
    } catch (error) {
      if (isFinal(error)) return { ok: false, timedOut: false, says: `was not started: ${error.message}` };
      throw error;
    }
    const run = await news.lookUntil(timeout, context.signal, read(id), isOver);
    context.log(`${run.html_url}: ${run.conclusion ?? run.status}\n`);
    const ending = isOver(run) ? `ended in ${run.conclusion}` : `timed out after ${formatDuration(timeout)}`;
    return { ok: run.conclusion === 'success', timedOut: !isOver(run), says: `${ending} (${run.html_url})` };
  }

  return {
    version,
    check: (signal) => api.call('GET /actions/workflows/{workflow_id}', { workflow_id }, signal),
    deploy,
    rollback: deploy,
    async cancel(_, { note, signal }) {
      if (!note) return { ok: true, timedOut: false, says: 'found nothing dispatched' };
      const dispatched: Note = JSON.parse(note);
      if (!dispatched.isOurs)
        return { ok: false, timedOut: false, says: `cannot tell whether any run of ${workflow_id} is Belay's` };
      const run_id = await find(dispatched, signal);
      const ask = async () => {
        const run = await read(run_id)(signal);
        if (!isOver(run)) await api.call('POST /actions/runs/{run_id}/cancel', { run_id }, signal).catch(() => {});
        return run;
      };
      const run = await lookUntil(QUICK_MS, signal, ask, isOver);
      return { ok: isOver(run), timedOut: !isOver(run), says: `left ${run.html_url} ${run.conclusion ?? run.status}` };
    },
  };
}
