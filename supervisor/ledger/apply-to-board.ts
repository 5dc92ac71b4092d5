import {
  type Board,
  type BoardEvent,
  type Card,
  isInCi,
  isSettled,
  NO_WORK,
  type Task,
  type Work,
} from '../../domain/board.ts';
import type { Entry, Event } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import type { WritableState } from './apply.ts';

const NO_ROUNDS = { judge: 0, ci: 0 };

/** What an event changes of a coding loop's board. */
export function applyToBoard(state: WritableState, { event }: Entry): void {
  const run = 'run' in event && event.run ? state.get('run', event.run) : undefined;
  const id = 'board' in event ? event.board : run?.board;
  if (!id) return;
  const before = state.get('board', id);
  if (event.type === 'board.opened') {
    const { shared } = before ?? {};
    state.set('board', id, { ...opened(event.isNew ? undefined : before, event), ...(shared && { shared }) });
    return;
  }
  const change = before && changeOf(before, event, run);
  if (change) state.set('board', id, { ...before, ...change });
}

const cardFor = (task: Task, addedBy?: Card['addedBy']): Card => ({ ...task, addedBy, work: NO_WORK });

/** The backlog says what the tasks are now, and the board what has come of them. */
function opened(before: Board | undefined, event: BoardEvent & { type: 'board.opened' }): Board {
  const { board: id, run, job, tasks, base, head } = event;
  const earlier = before?.cards ?? [];
  const hasSameSteps = JSON.stringify(before?.job.steps) === JSON.stringify(job.steps);
  const carried = (card: Card): Card =>
    isSettled(card) || hasSameSteps ? card : { ...card, work: { ...NO_WORK, failures: card.work.failures } };
  const listed = tasks.map((task) => {
    const card = earlier.find((each) => each.id === task.id);
    // A task that a person has rewritten starts again, finished or not, since a new backlog may use an old id.
    return card && (task.isDone || (card.text === task.text && card.title === task.title))
      ? carried({ ...card, ...task, isDone: task.isDone })
      : cardFor(task);
  });
  const isOrphan = ({ splitFrom }: Card) => listed.some((whole) => whole.id === splitFrom && !isSettled(whole));
  const others = earlier
    .filter((card) => card.commit || (card.addedBy && !isOrphan(card)))
    .filter((card) => !tasks.some((task) => task.id === card.id));
  const cards = [...listed, ...others.map(carried)];
  const landed = before?.landed.filter((task) => cards.some((card) => card.id === task && card.commit)) ?? [];
  const { reached = {}, rounds = NO_ROUNDS } = before ?? {};
  // The judge's word holds only for the spec that it read.
  const { judged: _, ...unjudged } = reached;
  const verdicts = before?.job.spec === job.spec ? { reached, rounds } : { reached: unjudged, rounds: NO_ROUNDS };
  return { ...before, ...verdicts, id, run, job, base, head, cards, landed, iterations: 0, trouble: undefined };
}

function changeOf(board: Board, event: Event, run: Run | undefined): Partial<Board> | undefined {
  const withCard = (id: string | undefined, change: (card: Card) => Partial<Card>) =>
    board.cards.map((card) => (card.id === id ? { ...card, ...change(card) } : card));
  switch (event.type) {
    case 'run.admitted':
      return run?.parent
        ? { cards: withCard(run.task, () => ({ worker: run.id, lastWorker: run.id })) }
        : { run: event.run, iterations: 0, trouble: undefined };
    case 'run.resumed':
      return event.by ? { trouble: undefined } : undefined;
    case 'run.ended': {
      if (!run?.parent) return undefined;
      const cards = withCard(run.task, ({ work }) => ({ worker: undefined, work: afterEnding(work, run) }));
      return { cards, trouble: board.trouble ?? (event.status === 'completed' ? undefined : event.reason) };
    }
    case 'board.retried':
      return {
        rounds: NO_ROUNDS,
        cards: board.cards.map((card) =>
          card.work.stage === 'exhausted' ? { ...card, work: { ...card.work, stage: 'agent', failures: 0 } } : card,
        ),
      };
    case 'board.inspected':
      return { base: event.base, head: event.head, inspectedBy: event.by };
    case 'board.shared': {
      const { [event.branch]: _, ...others } = board.shared ?? {};
      return { shared: event.draft ? { ...others, [event.branch]: event.draft } : others };
    }
    case 'board.rewound':
      return rewound(board, event.task);
    case 'board.iterated':
      return { iterations: board.iterations + 1 };
    case 'board.added':
      return added(board, event);
    case 'board.worked':
      return { cards: withCard(event.task, () => ({ work: event.work })) };
    case 'board.landed': {
      const { task, commit, evidence } = event;
      const landed = ({ work: { failures } }: Card): Work => ({ ...NO_WORK, stage: 'landed', failures, evidence });
      return {
        head: commit,
        landed: [...board.landed, task],
        cards: withCard(task, (card) => ({ commit, work: landed(card) })),
      };
    }
    case 'board.reached':
      return {
        reached: { ...board.reached, [event.milestone]: event.head },
        pullRequest: event.pullRequest ?? board.pullRequest,
      };
    case 'board.stopped':
      return { trouble: event.why };
    default:
      return undefined;
  }
}

function afterEnding(work: Work, { closing }: Run): Work {
  // What a person rejected goes back to the agent, with their words, when the loop next runs.
  if (closing?.cause === 'rejected') return { ...work, stage: 'agent', setback: { why: closing.reason } };
  // It gives up its turn on the branch.
  return isInCi(work) ? { ...work, stage: 'land' } : work;
}

function added({ cards, rounds }: Board, { by, tasks, instead }: BoardEvent & { type: 'board.added' }): Partial<Board> {
  const fresh = tasks.map((task) => cardFor(task, by));
  if (by === 'judge' || by === 'ci')
    return { cards: [...cards, ...fresh], rounds: { ...rounds, [by]: rounds[by] + 1 } };
  if (!instead) return { cards: [...cards, ...fresh] };
  const work: Work = { ...NO_WORK, stage: 'split' };
  const parts = (whole: Card) => fresh.map((part) => ({ ...part, splitFrom: whole.id }));
  return { cards: cards.flatMap((card) => (card.id === instead ? [{ ...card, work }, ...parts(card)] : card)) };
}

/** The task's commit stays, and every later one is undone. */
function rewound({ landed, cards, head }: Board, task: string): Partial<Board> {
  const kept = landed.indexOf(task) + 1;
  const isKept = (card: Card) => isSettled(card) && !landed.includes(card.id, kept);
  return {
    head: cards.find(({ id }) => id === task)?.commit ?? head,
    landed: landed.slice(0, kept),
    rounds: NO_ROUNDS,
    cards: cards.flatMap((card) => {
      if (isKept(card)) return card;
      // The judge and CI will say again whatever is still true.
      return card.addedBy === 'judge' || card.addedBy === 'ci' ? [] : { ...card, commit: undefined, work: NO_WORK };
    }),
  };
}
