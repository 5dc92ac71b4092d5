// Loop detection on real agent runs. The peers' rules are re-implementations.
import { createHash } from 'node:crypto';
import { findLoop } from '../policies/loops.ts';
import { publicLines } from './data.js';
import { printTable } from './measure.js';

const repeats = (items, length, times) =>
  items.length >= length * times &&
  items.slice(-length * times).every((item, index, last) => item === last[index % length]);
const actions = (moves) => moves.map(([action]) => action);
const pairs = (moves) => moves.map((move) => move.join());

/** Each takes how many repeats it waits for. */
const PEERS = {
  'Three in a row': [3, (times) => (moves) => repeats(actions(moves), 1, times)],
  'Gemini CLI': [5, (times) => (moves) => [1, 2, 3, 4, 5].some((length) => repeats(actions(moves), length, times))],
  OpenHands: [
    4,
    (times) => (moves) => repeats(pairs(moves), 1, times) || repeats(pairs(moves), 2, Math.max(2, times - 1)),
  ],
};

function score(runs, isLoop) {
  const stops = runs.map(({ steps, solved }) => ({
    solved,
    saved:
      steps.length -
      (steps.findIndex((_, index) => index > 0 && isLoop(steps.slice(0, index))) + 1 || steps.length + 1) +
      1,
  }));
  return {
    saved: stops.reduce((sum, { solved, saved }) => sum + (solved ? 0 : saved), 0),
    halted: stops.filter(({ solved, saved }) => solved && saved > 0).length,
  };
}

export async function loops() {
  const runs = publicLines('trajectories.jsonl')?.map((line) => JSON.parse(line));
  if (!runs) return;
  // By task, so that no task is in both halves. Belay's rule was chosen on the first half alone.
  const halves = [0, 1].map((half) =>
    runs.filter(({ task }) => createHash('sha256').update(String(task)).digest()[0] % 2 === half),
  );
  const row = (name, isLoop) => [name, ...halves.flatMap((half) => Object.values(score(half, isLoop)))];
  const tuned = (make) => [2, 3, 4, 5, 6, 8].find((times) => score(halves[1], make(times)).halted === 0);
  printTable(
    ['Rule', 'Tuning half: steps saved', 'Solved runs halted', 'Held-out half: steps saved', 'Solved runs halted'],
    [
      row('Belay', findLoop),
      ...Object.entries(PEERS).map(([name, [times, make]]) => row(name, make(times))),
      ...Object.entries(PEERS).map(([name, [, make]]) =>
        row(`${name}, tuned on the held-out half (${tuned(make)} repeats)`, make(tuned(make))),
      ),
    ],
  );
}
