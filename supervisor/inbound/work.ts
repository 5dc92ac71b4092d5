// Admits coding runs.
import { createHash, randomBytes } from 'node:crypto';
import { type Board, type BoardView, boardOf, boardView, type Origin } from '../../domain/board.ts';
import { InputError } from '../../domain/errors.ts';
import type { Event } from '../../domain/events.ts';
import { serviceNamed } from '../../domain/parse-config.ts';
import type { Admission, Run } from '../../domain/run.ts';
import { CODING } from '../../domain/standing.ts';
import { checkTasks } from '../../domain/tasks.ts';
import { type RunView, runView } from '../../domain/views.ts';
import type { WorkRequest } from '../../domain/work-request.ts';
import { awaitsSplit } from '../../policies/backlog.ts';
import { refuseIfHalted } from '../halt/halts.ts';
import { ownBranch, placeOf, refuseIfNested, refuseUnlessFree, rewoundTo } from '../kinds/coding/branch.ts';
import type { Supervisor } from '../supervisor.ts';
import { jobOf } from './work-settings.ts';

type Starter = Pick<Admission, 'trigger' | 'by'>;

export async function startWork(supervisor: Supervisor, request: WorkRequest, starter: Starter): Promise<BoardView> {
  const { config, ledger } = supervisor;
  const { from, backlog, budget, rewind } = request;
  refuseIfHalted(ledger, CODING);
  checkTasks(backlog.tasks, 'the backlog');
  const origin: Origin = 'service' in from ? { service: serviceNamed(config, from.service).name } : { path: from.path };
  const branch = ownBranch(request.branch);
  const id = createHash('sha256')
    .update(JSON.stringify([origin, branch]))
    .digest('hex')
    .slice(0, 12);
  const before = ledger.get('board', id);
  if (before && request.join && ledger.get('run', before.run)) {
    const caveat = `${before.run} was cut off, and goes on with the settings that it started with. To change them, halt it and run this again.`;
    return { ...boardView(before), caveats: [caveat] };
  }
  refuseUnlessFree(supervisor, { origin, branch });

  const workshop = await supervisor.workshopAt(origin);
  const job = jobOf(supervisor, request, { origin, branch }, workshop.installed);
  const caveats = workshop.caveats(job);
  const tips = await workshop.branches.fetch(undefined, 'commit' in from ? from.commit : undefined);
  refuseIfNested(branch, [...tips.keys()]);
  const start = 'service' in from ? tips.get(serviceNamed(config, from.service).repository.branch) : from.commit;
  if (!start) throw new InputError("The service's branch does not exist. Correct repository.branch in belay.yaml.");
  const { delivered, ...place } = await placeOf(workshop.drafts, before, {
    branch,
    start,
    tip: tips.get(branch),
    rewind,
  });

  const run = newRunId();
  const events: Event[] = [
    { type: 'board.opened', board: id, run, job, tasks: backlog.tasks, ...place },
    ...(delivered ? [{ type: 'board.reached', board: id, run, milestone: 'delivered', head: delivered } as const] : []),
    ...(request.retry ? [{ type: 'board.retried', board: id, run } as const] : []),
  ];
  if (rewind !== undefined) {
    const task = await rewoundTo(workshop.drafts, place.isNew ? undefined : before, rewind, place.head);
    events.push({ type: 'board.rewound', board: id, run, task });
  }
  const admission = { kind: 'backlog', service: CODING, sha: place.head, title: job.title, board: id, budget };
  return ledger.write((draft) => {
    refuseIfHalted(draft, CODING);
    refuseUnlessFree(supervisor, job);
    draft.add({ type: 'run.admitted', run, ...admission, ...starter }, ...events);
    if (request.retry) draft.add(...unsplit(boardOf(draft, id)));
    return { ...boardView(boardOf(draft, id)), caveats };
  });
}

/** The same backlog and settings again, with each task's repairs given back. */
export function retryWork(
  supervisor: Pick<Supervisor, 'config' | 'ledger'>,
  earlier: Run,
  by: string,
): Promise<RunView> {
  const { board = '', budget } = earlier;
  return supervisor.ledger.write((draft) => {
    const { head: sha, job } = boardOf(draft, board);
    refuseIfHalted(draft, CODING);
    refuseUnlessFree(supervisor, job);
    const run = newRunId();
    const admission = { kind: 'backlog', service: CODING, sha, title: job.title, board, budget, by };
    draft.add({ type: 'run.admitted', run, ...admission, trigger: 'retry' }, { type: 'board.retried', board, run });
    draft.add(...unsplit(boardOf(draft, board)));
    return runView(draft.get('run', run) as Run);
  });
}

/** A task that no planner could split goes back to the agent, which may have more time now. */
const unsplit = ({ id: board, run, cards }: Board): Event[] =>
  cards.filter(awaitsSplit).map(({ id: task, work }) => ({
    type: 'board.worked',
    board,
    run,
    task,
    work: { ...work, stage: 'agent', setback: undefined },
  }));

const newRunId = () => `work-${randomBytes(4).toString('hex')}`;
