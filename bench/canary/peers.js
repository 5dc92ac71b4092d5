// Re-implementations of the peers' decision rules. None of the peers themselves runs here.
import { POLL_S } from './traffic.js';

const PER_MINUTE = 60 / POLL_S;
const WINDOWS = [1, 2, 3, 6, 12, 24, 60];
const COUNTS = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24];
const LIMITS = [
  0.001, 0.002, 0.0035, 0.005, 0.007, 0.01, 0.014, 0.02, 0.028, 0.04, 0.055, 0.08, 0.11, 0.16, 0.22, 0.32, 0.45, 0.7,
];
const Z_LIMITS = [1.5, 2, 2.33, 2.6, 3, 3.5, 4, 4.5, 5];
const rate = ({ total, bad }) => (total > 0 ? bad / total : 0);

function windowed(rows, track, width) {
  const running = { total: 0, bad: 0 };
  return rows.map((row, index) => {
    for (const key of ['total', 'bad']) running[key] += row[track][key] - (rows[index - width]?.[track][key] ?? 0);
    return rate(running);
  });
}

/** The Mann-Whitney z of the canary's last values against the stable's. */
function rankScores(rows, width) {
  const [canary, stable] = ['canary', 'stable'].map((track) => windowed(rows, track, 1));
  return rows.map((_, last) => {
    const first = Math.max(0, last + 1 - width);
    const n = last + 1 - first;
    let lead = 0;
    for (let i = first; i <= last; i++)
      for (let j = first; j <= last; j++) lead += Math.sign(canary[i] - stable[j]) / 2;
    return lead / Math.sqrt((n * n * (2 * n + 1)) / 12);
  });
}

const FAMILIES = {
  threshold: { limits: LIMITS, windows: WINDOWS, scores: (rows, width) => windowed(rows, 'canary', width) },
  'relative threshold': {
    limits: LIMITS,
    windows: WINDOWS,
    scores(rows, width) {
      const stable = windowed(rows, 'stable', width);
      return windowed(rows, 'canary', width).map((value, index) => value - stable[index]);
    },
  },
  'Mann-Whitney': { limits: Z_LIMITS, windows: [6, 12, 24], scores: rankScores },
};

/** Every setting of every rule: a window, a limit, and so many breaches in all or in a row. */
export const SETTINGS = Object.entries(FAMILIES).flatMap(([family, { windows, limits }]) =>
  windows.flatMap((window) =>
    limits.flatMap((limit) =>
      ['in all', 'in a row'].flatMap((mode) => COUNTS.map((count) => ({ family, window, limit, mode, count }))),
    ),
  ),
);

/** For each of the settings, in order, the poll at which it rolls back, or -1. */
export function alarms(rows) {
  const polls = new Int16Array(SETTINGS.length).fill(-1);
  let slot = 0;
  for (const { windows, limits, scores } of Object.values(FAMILIES)) {
    for (const window of windows) {
      const series = scores(rows, window);
      for (const limit of limits) {
        let [inAll, inARow, nextInAll, nextInARow] = [0, 0, 0, 0];
        for (let poll = 0; poll < series.length && nextInARow < COUNTS.length; poll++) {
          inARow = series[poll] > limit ? inARow + 1 : 0;
          if (inARow > 0 && ++inAll === COUNTS[nextInAll]) polls[slot + nextInAll++] = poll;
          if (inARow === COUNTS[nextInARow]) polls[slot + COUNTS.length + nextInARow++] = poll;
        }
        slot += 2 * COUNTS.length;
      }
    }
  }
  return polls;
}

const merged = (rows, metric, ...tracks) =>
  rate(
    rows
      .flatMap((row) => tracks.map((track) => row.metrics[metric][track]))
      .reduce((a, b) => ({ total: a.total + b.total, bad: a.bad + b.bad })),
  );

/** The rules as their own documentation sets them. Each takes the rows so far, and gives a verdict or the next weight. */
export const AS_DOCUMENTED = {
  'Argo Rollouts, docs example': () => {
    let failures = 0;
    return (rows) => {
      const minutes = rows.length / PER_MINUTE;
      if (
        minutes >= 10 &&
        minutes % 5 === 0 &&
        merged(rows.slice(-5 * PER_MINUTE), 'errors', 'stable', 'canary') > 0.05
      )
        failures++;
      return failures >= 4 ? 'rollback' : 0.2 * (1 + Math.floor(minutes / 10));
    };
  },
  'Flagger, tutorial': () => {
    let [failures, weight] = [0, 0.1];
    return (rows) => {
      if (rows.length === 0 || rows.length % PER_MINUTE !== 0) return weight;
      const minute = rows.slice(-PER_MINUTE);
      // Its latency limit is put where the simulated service's slow share is about three times the usual.
      if (merged(minute, 'errors', 'canary') > 0.01 || merged(minute, 'latency', 'canary') > 0.1) failures++;
      else weight += 0.1;
      return failures >= 5 ? 'rollback' : weight > 0.55 ? 'promote' : weight;
    };
  },
  'Kayenta, every ten minutes': () => (rows) => {
    const n = rows.length / PER_MINUTE;
    if (n === 0 || n % 10 !== 0) return 0.1;
    const isHigh = (metric) => {
      const [canary, stable] = ['canary', 'stable'].map((track) =>
        Array.from({ length: n }, (_, minute) =>
          merged(rows.slice(minute * PER_MINUTE, (minute + 1) * PER_MINUTE), metric, track),
        ),
      );
      const shifts = canary.flatMap((value) => stable.map((other) => value - other)).sort((a, b) => a - b);
      const lowerBound = shifts[Math.max(0, Math.floor((n * n) / 2 - 2.326 * Math.sqrt((n * n * (2 * n + 1)) / 12)))];
      return lowerBound > Math.abs(shifts[(n * n) / 2]) / 4;
    };
    return ['errors', 'latency'].some(isHigh) ? 'rollback' : n === 30 ? 'promote' : 0.1;
  },
};
