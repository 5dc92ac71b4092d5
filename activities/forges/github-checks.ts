// GitHub keeps check runs and commit statuses apart. A URL in either is anyone's word, and is never followed.
import type { Check } from './forge.ts';
import type { GitHubApi } from './github-api.ts';
import { jobLog } from './job-log.ts';
import { checkOf } from './wire.ts';

interface CheckRun {
  id: number;
  name: string;
  status: string;
  conclusion: string | null;
  app: { id: number; slug?: string } | null;
  check_suite: { id: number } | null;
  output?: { title: string | null; summary: string | null; text: string | null; annotations_count: number };
}

type Status = { context: string; state: string; description: string | null };
type WorkflowRun = { check_suite_id?: number; workflow_id: number };
type Annotation = { path: string; start_line: number; message: string | null };

const MOST_ANNOTATIONS = 50;

export async function gitHubChecks(api: GitHubApi, ref: string, signal: AbortSignal): Promise<Check[]> {
  const [runs, statuses] = await Promise.all([
    checkRuns(api, ref, signal),
    api.list<Status>('GET /commits/{ref}/status', { ref }, signal, 'statuses'),
  ]);
  return [
    ...runs,
    ...statuses.map(({ context, state, description }) => checkOf(context, state, [async () => description ?? ''])),
  ];
}

/** Rerunning a workflow anew makes a new suite and leaves the old result behind, so suites are grouped by workflow. */
async function checkRuns(api: GitHubApi, ref: string, signal: AbortSignal): Promise<Check[]> {
  const runs = await api.list<CheckRun>(
    'GET /commits/{ref}/check-runs',
    { ref, filter: 'latest' },
    signal,
    'check_runs',
  );
  const hasNamesakes = new Set(runs.map(({ name }) => name)).size < runs.length;
  const workflows = hasNamesakes
    ? await api.list<WorkflowRun>('GET /actions/runs', { head_sha: ref }, signal, 'workflow_runs')
    : [];
  const latest = new Map<string, Check>();
  for (const run of runs.sort((a, b) => a.id - b.id)) {
    const { name, app, check_suite, status, conclusion } = run;
    const workflow = workflows.find(({ check_suite_id }) => check_suite_id === check_suite?.id)?.workflow_id;
    const word = status === 'completed' ? String(conclusion) : 'pending';
    latest.set(`${app?.id} ${workflow} ${name}`, checkOf(name, word, outputOf(api, run)));
  }
  return [...latest.values()];
}

function outputOf(api: GitHubApi, { id, app, output }: CheckRun): Check['output'] {
  const summary = async () => [output?.title, output?.summary, output?.text].filter(Boolean).join('\n');
  const annotations = async (signal: AbortSignal) => {
    const query = { check_run_id: id, per_page: MOST_ANNOTATIONS };
    const found = await api.call<Annotation[]>('GET /check-runs/{check_run_id}/annotations', query, signal);
    return found.map(({ path, start_line, message }) => `${path}:${start_line}: ${message ?? ''}`).join('\n');
  };
  // An Actions job has the id of its check run.
  const log = async (signal: AbortSignal) =>
    jobLog(await api.locate('GET /actions/jobs/{job_id}/logs', { job_id: id }, signal), {}, signal);
  return [
    summary,
    ...(output?.annotations_count ? [annotations] : []),
    ...(app?.slug === 'github-actions' ? [log] : []),
  ];
}
