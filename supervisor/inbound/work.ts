// Admits coding runs.
import { createHash, randomBytes } from 'node:crypto';
import type { Drafts } from '../../activities/coding/workshop.ts';
import { quote } from '../../activities/process/launch.ts';
import {
  type Board,
  type BoardView,
  boardOf,
  boardView,
  type Job,
  type Origin,
  PROGRESS_FILE,
} from '../../domain/board.ts';
import { Method } from '../../domain/config-coding.ts';
import { InputError } from '../../domain/errors.ts';
import type { Event } from '../../domain/events.ts';
import { serviceNamed } from '../../domain/parse-config.ts';
import type { Admission, Run } from '../../domain/run.ts';
import { CODING } from '../../domain/standing.ts';
import type { State } from '../../domain/state.ts';
import { checkTasks } from '../../domain/tasks.ts';
import { clip, short, some } from '../../domain/text.ts';
import { type RunView, runView } from '../../domain/views.ts';
import type { WorkRequest } from '../../domain/work-request.ts';
import { refuseIfHalted } from '../halt/halts.ts';
import type { Supervisor } from '../supervisor.ts';

const PREFIX = 'belay/';
const BRANCH = /^(?!.*(\.\.|\/\/|\/\.|\.lock(\/|$)|[./]$))[\w./-]+$/;

type Starter = Pick<Admission, 'trigger' | 'by'>;

export async function startWork(supervisor: Supervisor, request: WorkRequest, starter: Starter): Promise<BoardView> {
  const { config, ledger } = supervisor;
  const { from, backlog, budget, rewind } = request;
  refuseIfHalted(ledger, CODING);
  checkTasks(backlog.tasks, 'the backlog');
  const origin: Origin = 'service' in from ? { service: serviceNamed(config, from.service).name } : { path: from.path };
  const branch = branchFor(supervisor, request);
  const id = createHash('sha256')
    .update(JSON.stringify([origin, branch]))
    .digest('hex')
    .slice(0, 12);
  const before = ledger.get('board', id);
  if (before && request.join && ledger.get('run', before.run)) {
    const caveat = `${before.run} was cut off, and goes on with the settings that it started with.`;
    return { ...boardView(before), caveats: [caveat] };
  }
  refuseIfBusy(ledger, id);

  const workshop = await supervisor.workshopAt(origin);
  const job = jobOf(supervisor, request, { origin, branch }, workshop.installed);
  const caveats = workshop.caveats(job);
  const tips = await workshop.drafts.fetch();
  const start = 'service' in from ? tips.get(serviceNamed(config, from.service).repository.branch) : from.commit;
  if (!start || !(await workshop.drafts.isAncestor(start, start)))
    throw new InputError('The commit to start from is on no branch. Check out a branch that has a commit.');
  const place = await placeOf(workshop.drafts, before, { branch, start, tip: tips.get(branch), rewind });

  const run = newRunId();
  const events: Event[] = [
    { type: 'board.opened', board: id, run, job, tasks: backlog.tasks, ...place },
    ...(request.retry ? [{ type: 'board.retried', board: id, run } as const] : []),
  ];
  if (rewind !== undefined) {
    const task = await rewoundTo(workshop.drafts, place.isNew ? undefined : before, rewind, place.head);
    events.push({ type: 'board.rewound', board: id, run, task });
  }
  const admission = { kind: 'backlog', service: CODING, sha: place.head, title: job.title, board: id, budget };
  return ledger.write((draft) => {
    refuseIfHalted(draft, CODING);
    refuseIfBusy(draft, id);
    draft.add({ type: 'run.admitted', run, ...admission, ...starter }, ...events);
    return { ...boardView(boardOf(draft, id)), caveats };
  });
}

/** The same backlog and settings again, with each task's repairs given back. */
export function retryWork({ ledger }: Pick<Supervisor, 'ledger'>, earlier: Run, by: string): Promise<RunView> {
  const { board = '', budget } = earlier;
  return ledger.write((draft) => {
    refuseIfHalted(draft, CODING);
    refuseIfBusy(draft, board);
    const { head: sha, job } = boardOf(draft, board);
    const run = newRunId();
    const admission = { kind: 'backlog', service: CODING, sha, title: job.title, board, budget, by };
    draft.add({ type: 'run.admitted', run, ...admission, trigger: 'retry' }, { type: 'board.retried', board, run });
    return runView(draft.get('run', run) as Run);
  });
}

const newRunId = () => `work-${randomBytes(4).toString('hex')}`;

function refuseIfBusy(state: State, id: string): void {
  const board = state.get('board', id);
  if (!board || !state.get('run', board.run)) return;
  const { run, job } = board;
  throw new InputError(`${run} is working on ${job.branch}. Follow it with \`belay show ${run} --watch\`, or halt it.`);
}

/** Belay writes only to branches of its own, so that no run can amount to a merge. */
function branchFor({ config }: Supervisor, { branch: asked }: WorkRequest): string {
  const branch = asked.startsWith(PREFIX) ? asked : PREFIX + asked;
  if (!BRANCH.test(branch))
    throw new InputError(`"${branch}" cannot name a branch. Use letters, digits, dots, dashes and slashes.`);
  if ([...config.services.values()].some(({ repository }) => repository.branch === branch))
    throw new InputError(`${branch} is released, so only a person may change it. Choose another with --branch.`);
  return branch;
}

function jobOf(
  { coding, config }: Supervisor,
  { backlog, from, guess, sources, model, unconfined, ...request }: WorkRequest,
  place: Pick<Job, 'origin' | 'branch'>,
  installed: string | undefined,
): Job {
  const { autonomy: _, models: __, budget: ___, deadlines: ____, ...configured } = coding;
  const { data, error } = Method.safeParse(request.method);
  if (!data) throw new InputError(`${error.issues[0]?.path.join('.')} ${error.issues[0]?.message}`);
  const given = Object.entries(data).filter(([key]) => request.method[key] !== undefined);
  const method: Method = { ...configured, ...Object.fromEntries(given) };
  const ci = 'service' in from ? config.services.get(from.service)?.ci : undefined;
  const fallback = ci && 'run' in ci ? { ...ci, cwd: ci.cwd } : { ...guess, cwd: undefined };
  const inPlace = (line?: string) => (line && fallback.cwd ? `cd ${quote(fallback.cwd)} && ${line}` : line);
  const checked = method.check ? {} : { check: inPlace(fallback.run), setup: method.setup ?? inPlace(fallback.setup) };
  const { agent = installed, check, ...rest } = { ...method, ...checked };
  if (!check) throw new InputError('Belay needs a command that says whether the work is good. Give it as --check.');
  if (!agent)
    throw new InputError('None of claude, codex and pi is on PATH. Install one, or give a command as --agent.');
  const { spec, tasks } = backlog;
  if (tasks.length === 0 && !spec.trim()) throw new InputError('There is no task, and no spec to plan from.');
  const judge = method.judge ?? tasks.length === 0;
  return { ...rest, ...place, agent, check, judge, spec, title: clip(backlog.title, 200), sources, model, unconfined };
}

/** Where the work goes on from, given what people have done to its branch since the last run. */
export async function placeOf(
  drafts: Drafts,
  board: Board | undefined,
  { branch, start, tip, rewind }: { branch: string; start: string; tip?: string; rewind?: string },
): Promise<{ base: string; head: string; isNew: boolean }> {
  const afresh = { base: start, head: start };
  const elsewhere = 'Delete it, or choose another with --branch.';
  if (!board && tip) throw new InputError(`${branch} exists, and this Belay did not make it. ${elsewhere}`);
  if (!board) return { ...afresh, isNew: true };
  const { base, head, reached } = board;
  const isMerged = (await drafts.isAncestor(head, start)) && (!tip || (await drafts.isAncestor(tip, start)));
  if (isMerged && start !== head) return { ...afresh, isNew: false };
  const { delivered } = reached;
  if (!tip && (delivered || head === base) && !isMerged)
    return { ...afresh, isNew: head === base || !(await isSquashed(drafts, head, start)) };
  if (!tip || tip === delivered) return { base, head, isNew: false };
  if (await drafts.isAncestor(head, tip)) return { base, head: tip, isNew: false };
  if (await drafts.isAncestor(tip, head)) {
    if (rewind !== undefined || !delivered || !(await drafts.isAncestor(tip, delivered)))
      return { base, head, isNew: false };
    throw new InputError(
      `${branch} was moved back from ${short(delivered)}. Name the last task to keep with --rewind.`,
    );
  }
  const last = delivered ?? base;
  const remedy = `Keep its commits on another branch, and then move it back to ${short(last)} or delete it to start over.`;
  throw new InputError(`${branch} has changed in a way that Belay's work does not follow from. ${remedy}`);
}

/** A squash or a rebase leaves no ancestry, but the progress file has come along, and each entry names its run. */
async function isSquashed(drafts: Drafts, head: string, start: string): Promise<boolean> {
  const [ours, theirs] = await Promise.all([drafts.text(head, PROGRESS_FILE), drafts.text(start, PROGRESS_FILE)]);
  const entries = ours.match(/^- Run: \S+/gm) ?? [];
  return entries.length > 0 && entries.every((entry) => theirs.includes(entry));
}

/** Only Belay's own commits can be made again. */
export async function rewoundTo(
  drafts: Drafts,
  board: Board | undefined,
  named: string,
  head: string,
): Promise<string> {
  const { cards = [], landed = [] } = board ?? {};
  const isNamed = ({ id, commit }: Board['cards'][number]) =>
    id === named || (named.length >= 7 && commit?.startsWith(named));
  const card = cards.find((each) => each.commit && isNamed(each));
  if (!card?.commit)
    throw new InputError(
      `No task "${named}" has a commit on this branch. Those that do: ${some(landed, 10) || 'none'}.`,
    );
  const theirs = (await drafts.byOthers(card.commit, head)).map((sha) => short(sha));
  if (theirs.length === 0) return card.id;
  throw new InputError(
    `Rewinding to ${card.id} would drop ${some(theirs)}, which Belay did not make. Name a later task, or start over with --branch.`,
  );
}
