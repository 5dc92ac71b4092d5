// What a board needs next.
import { type Board, type Card, cardOf, isSettled } from '../domain/board.ts';
import type { LoopStage, Means } from '../domain/coding.ts';

/** A task that was split is finished when its parts are. */
const isFinished = (board: Board, card: Card | undefined): boolean =>
  !card || (isSettled(card) && board.cards.every((part) => part.splitFrom !== card.id || isSettled(part)));

export const awaitsSplit = ({ work, worker, isDone }: Card): boolean =>
  work.stage === 'too-large' && !worker && !isDone;

/**
 * The tasks to start now, in order. One that names a file that is `contested` waits while other work is under way, so
 * that it starts from whatever comes of that.
 */
export function readyTasks(board: Board, contested: string[]): Card[] {
  const busy = board.cards.filter(({ worker }) => worker).length;
  const isInTheWay = ({ title, text }: Card) => contested.some((path) => `${title}\n${text}`.includes(path));
  return board.cards
    .filter((card) => !isSettled(card) && !card.worker && card.work.stage !== 'too-large')
    .filter(({ dependsOn }) => dependsOn.every((id) => isFinished(board, cardOf(board, id))))
    .filter((card) => busy === 0 || !isInTheWay(card))
    .slice(0, Math.max(0, board.job.workers - busy));
}

/** Why the loop stops, if it does. */
export function troubleOn({ trouble, cards }: Board): string | undefined {
  const spent = cards.find(({ work, isDone }) => work.stage === 'exhausted' && !isDone);
  return spent ? `${spent.id} has used up its repairs: ${spent.work.setback?.why}` : trouble;
}

export function stageOf(board: Board, has: Means, contested: string[]): LoopStage {
  const { cards, reached, head, base } = board;
  const isBusy = cards.some(({ worker }) => worker);
  if (troubleOn(board)) return isBusy ? 'wait' : 'stuck';
  if (readyTasks(board, contested).length > 0) return 'dispatch';
  if (cards.length === 0 || cards.some(awaitsSplit)) return 'plan';
  if (isBusy) return 'wait';
  if (!cards.every(isSettled)) return 'stuck';
  if (has.judge && reached.judged !== head) return 'judge';
  if (head === base) return 'finished';
  if (reached.delivered !== head) return 'deliver';
  return has.forge && reached.proposed !== head ? 'propose' : 'finished';
}
