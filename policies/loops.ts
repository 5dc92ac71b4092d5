/** An action and its result, each as any string that is equal when they are. */
export type Move = readonly [action: string, result: string];

const REPEATS = 3;
const LONGEST_CYCLE = 3;
/** This many results among the last few were ones seen before. That also catches every longer cycle. */
const STALE = { results: 5, amongLast: 8 };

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
  const seen = new Set<string>();
  const isStale = moves.map(([, result]) => seen.size === seen.add(result).size).slice(-STALE.amongLast);
  const stale = isStale.filter(Boolean).length;
  return stale >= STALE.results
    ? `nothing new came back from ${stale} of the last ${isStale.length} actions`
    : undefined;
}
