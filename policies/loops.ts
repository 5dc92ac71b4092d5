/** An action and its result, each as any string that is equal when they are. */
export type Move = readonly [action: string, result: string];

const REPEATS = 3;
const LONGEST_CYCLE = 8;
const STALE_MOVES = 8;

/** Why the moves so far are a loop, if they are. */
export function findLoop(moves: readonly Move[]): string | undefined {
  for (let length = 1; length <= LONGEST_CYCLE && length * REPEATS <= moves.length; length++) {
    const recent = moves.slice(-length * REPEATS);
    if (
      recent.every(([action, result], i) => action === recent[i % length]?.[0] && result === recent[i % length]?.[1])
    ) {
      return `${length === 1 ? 'the same action' : `the same ${length} actions`} gave the same result ${REPEATS} times running`;
    }
  }
  const known = new Set(moves.slice(0, 1 - STALE_MOVES).map(([, result]) => result));
  if (moves.length >= STALE_MOVES && moves.slice(1 - STALE_MOVES).every(([, result]) => known.has(result))) {
    return `nothing new has come back for ${STALE_MOVES - 1} actions`;
  }
  return undefined;
}
