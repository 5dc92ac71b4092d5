// `belay work`: starts a coding run, in a supervisor of its own if none is running, and follows it to its end.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type BoardView, stageWord } from '../domain/board.ts';
import { InputError } from '../domain/errors.ts';
import { Serial } from '../domain/serial.ts';
import { count, short } from '../domain/text.ts';
import type { RunView, ServiceView, StoryLine } from '../domain/views.ts';
import type { WorkRequest } from '../domain/work-request.ts';
import { askGit, type WorkingCopy, workingCopy } from '../main/working-copy.ts';
import { get, installationFolder, isRunning, post } from './client.ts';
import { follow } from './follow.ts';
import { progress, result, table } from './output.ts';
import { Questions } from './questions.ts';
import * as render from './render.ts';
import { requestOf, type WorkOptions } from './work-request.ts';

export async function work(path: string | undefined, options: WorkOptions): Promise<void> {
  const copy = workingCopy();
  const request = requestOf(path, options, copy);
  if ('path' in request.from && askGit('--no-optional-locks', 'status', '--porcelain', '--untracked-files=no'))
    progress(`The work starts from ${short(request.from.commit)}, without your uncommitted changes.`);
  if ('path' in request.from && copy?.root !== process.cwd())
    progress(`The agent and the check start in the repository's top folder, not in this one.`);
  if (isRunning()) return see(request, options);
  if (!copy || options.service) throw new InputError('--service needs a running Belay. Start it with `belay up`.');

  const stop = await startSupervisor(copy);
  try {
    await see({ ...request, join: true }, options);
    if (process.exitCode) progress('Its story and logs are kept: run `belay up` here, and then `belay runs`.');
    await othersEnded();
  } finally {
    await stop();
    // Temporal's workers would keep the process alive.
    setImmediate(() => process.stdout.write('', () => process.exit()));
  }
}

async function startSupervisor(copy: WorkingCopy): Promise<() => Promise<void>> {
  const [{ up }, { Teardown }, { codingFolder }, { discardCached }] = await Promise.all([
    import('../main/up.ts'),
    import('../main/surroundings.ts'),
    import('../main/coding-folder.ts'),
    import('../main/coding-checkouts.ts'),
  ]);
  const teardown = new Teardown();
  // The story says whatever concerns a run.
  const report = (line: string) => /^(PAGE )?\(coding\)/.test(line) || progress(line);
  try {
    const { folder, hidden } = codingFolder(installationFolder(), copy);
    await up(folder, { host: '127.0.0.1', port: 0 }, report, teardown, hidden);
    return async () => {
      await teardown.run();
      await discardCached(join(folder, '.belay', 'coding'));
    };
  } catch (error) {
    await teardown.run();
    setImmediate(() => process.exit());
    throw error;
  }
}

/** Another `belay work` may have joined this supervisor. */
async function othersEnded(): Promise<void> {
  for (let told = false; ; told = true) {
    const open = (await get<ServiceView[]>('/status')).flatMap(({ runs }) => runs).filter(({ endedAt }) => !endedAt);
    if (open.length === 0) return;
    if (!told) progress(`Staying up for ${open[0]?.id}.`);
    await sleep(250);
  }
}

async function see(request: WorkRequest, options: WorkOptions): Promise<void> {
  const started = await post<BoardView>('/work', request);
  const { run: id, branch, tasks, caveats = [], check } = started;
  const left = tasks.filter(({ stage }) => stage !== 'landed' && stage !== 'split').length;
  progress(
    [
      `${id}: ${tasks.length > 0 ? `${count(left, 'task')} to do` : 'planning'} on ${branch}, checked by \`${check}\`.`,
      ...caveats,
    ].join('\n'),
  );

  // The first Ctrl-C halts the run, and a second ends this process as usual.
  const halt = () => void post('/halt', { scope: { run: id }, reason: 'interrupted' }).catch(() => {});
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, halt);
  const { story: _, ...run } = await followAll(id);
  for (const signal of ['SIGINT', 'SIGTERM']) process.off(signal, halt);

  const { run: __, ...board } = await get<BoardView>(`/work/${id}`);
  result(options, { ...run, ...board }, () => summaryOf(run, board));
  if (run.status !== 'completed') process.exitCode = 1;
}

/** The facts of the run and of each worker as they happen. `belay show` has the claims too. */
async function followAll(id: string) {
  const workers = new Map<string, Promise<unknown>>();
  const looks = new Serial();
  const questions = new Questions(id);
  const isWorthTelling = ({ claim, phase }: StoryLine) => !claim && phase !== 'start';
  const tell = (text: string) => {
    if (text) progress(text);
    questions.look();
  };
  const findWorkers = async () => {
    for (const { run: lastWorker } of (await get<BoardView>(`/work/${id}`)).tasks) {
      if (lastWorker?.startsWith(id) && !workers.has(lastWorker))
        workers.set(
          lastWorker,
          follow(lastWorker, tell, (line) => isWorthTelling(line) && line.phase !== 'end').catch(() => {}),
        );
    }
  };
  const onNews = (text: string) => {
    tell(text);
    looks.run(findWorkers).catch(() => {});
  };
  const run = await follow(id, onNews, (line) => isWorthTelling(line) && line.phase !== 'end');
  await looks.run(findWorkers);
  await Promise.all(workers.values());
  questions.close();
  return run;
}

function summaryOf(run: RunView, { tasks }: Omit<BoardView, 'run'>): string {
  const rows = tasks.map(({ id, title, stage, commit }) => [id, stageWord(stage), commit ? short(commit) : '', title]);
  const isStuck = tasks.some(
    ({ stage }) => stage === 'exhausted' || (stage === 'too-large' && run.status === 'escalated'),
  );
  const again = isStuck ? ' with --retry, or after editing the task,' : '';
  const next = run.status === 'completed' ? '' : `The same command${again} goes on from the first unfinished task.`;
  return [table(rows), render.outcomes([run]), next].filter(Boolean).join('\n');
}
