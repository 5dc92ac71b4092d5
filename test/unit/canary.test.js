import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Intervals } from '../../activities/metrics/intervals.ts';
import { readRecording } from '../../activities/metrics/recording.ts';
import { seeded } from '../../bench/random.js';
import { parseConfig } from '../../domain/parse-config.ts';
import { DEFAULT_RULES, Judge, replay } from '../../policies/canary/judge.ts';

/** Half an hour at 10% weight. The rates are functions of the second. */
function verdicts({ rps = 200, stable = () => 0.002, canary = stable, step = 15, runs = 40 }) {
  const tally = { promote: 0, rollback: 0, inconclusive: 0 };
  for (let seed = 0; seed < runs; seed++) {
    const random = seeded(seed);
    const counts = (share, rate) =>
      ((total) => ({ total, bad: random.binomial(total, rate) }))(random.poisson(rps * step * share));
    const row = (at) => ({
      at,
      interval: {
        seconds: step,
        metrics: { errors: { stable: counts(0.9, stable(at)), canary: counts(0.1, canary(at)) } },
      },
    });
    tally[replay(Array.from({ length: 1800 / step }, (_, index) => row(index * step))).verdict]++;
  }
  return tally;
}
const during =
  (from, to, rate, otherwise = 0.002) =>
  (at) =>
    at >= from && at < to ? rate : otherwise;

describe('the judge', () => {
  test.each([
    ['the same rate', {}],
    ['no errors at all', { stable: () => 0 }],
    ['the same high rate', { stable: () => 0.08 }],
    ['an incident that hits both', { stable: during(120, 300, 0.3) }],
    ['an outage of both', { stable: during(120, 180, 1) }],
    ['an incident from the start', { stable: during(0, 120, 0.1) }],
    ['a burst on stable alone', { stable: during(120, 150, 0.2), canary: () => 0.002 }],
    ['a burst on the canary alone', { canary: during(120, 150, 0.08) }],
    ['one sharp spike on the canary', { rps: 2000, canary: during(120, 135, 0.25) }],
    ['a cold start', { rps: 2000, canary: during(0, 30, 0.05) }],
    ['a cold start of a minute', { rps: 500, canary: during(0, 60, 0.05) }],
    ['a cold start that fades', { rps: 500, canary: (at) => 0.002 + 0.05 * Math.exp(-at / 60) }],
    ['a burst of a minute', { rps: 500, canary: during(120, 180, 0.1) }],
    ['three seconds of total failure', { step: 1, runs: 10, canary: during(120, 123, 1) }],
    ['a tripled rate that is still tiny', { rps: 2000, stable: () => 0.0005, canary: () => 0.0015 }],
    ['a rise that is no doubling', { rps: 2000, stable: () => 0.02, canary: () => 0.028 }],
    ['a row a minute', { step: 60, canary: during(120, 180, 0.04) }],
    ['a row a second', { step: 1, runs: 10 }],
  ])('promotes a release with %s', (_, scenario) => {
    const { promote, rollback, inconclusive } = verdicts(scenario);
    expect({ rollback, mostly: promote >= 9 * inconclusive }).toEqual({ rollback: 0, mostly: true });
  });

  test.each([
    ['one point more', { canary: () => 0.012 }],
    ['a fault that starts late', { canary: during(400, 1800, 0.05) }],
    ['a fault during a shared incident', { stable: during(0, 200, 0.1), canary: during(0, 200, 0.15, 0.05) }],
    ['bursts that keep coming', { step: 10, canary: (at) => (at % 120 < 10 ? 0.2 : 0.002) }],
    ['total failure at low traffic', { rps: 2, canary: () => 1 }],
    ['a rate over the ceiling, though not a doubling', { stable: () => 0.45, canary: () => 0.8 }],
  ])('rolls back %s', (_, scenario) => expect(verdicts(scenario).rollback).toBe(40));

  test.each([
    ['almost no traffic', { rps: 0.05 }],
    ['both versions failing', { stable: () => 0.9 }],
    ['a fault that comes and goes', { canary: (at) => (at % 240 < 15 ? 0.2 : 0.002) }],
  ])('never promotes with %s', (_, scenario) => expect(verdicts(scenario).promote).toBe(0));

  test('a canary that stops serving is not promoted on its earlier health', () => {
    const errors = (at) => ({ stable: { total: 9000, bad: 9 }, canary: { total: at < 400 ? 1000 : 0, bad: 0 } });
    const rows = Array.from({ length: 120 }, (_, row) => ({
      at: row * 15,
      interval: { seconds: 15, metrics: { errors: errors(row * 15) } },
    }));
    expect(replay(rows)).toMatchObject({
      verdict: 'inconclusive',
      why: expect.stringContaining('the canary version has had no request'),
    });
  });

  test('a slowdown is rolled back once it has outlasted a cold start', () => {
    const judge = new Judge(DEFAULT_RULES, ['errors', 'latency']);
    const counts = (stable, canary) => ({ stable: { total: 900, bad: stable }, canary: { total: 100, bad: canary } });
    while (judge.verdict === 'inconclusive' && judge.seconds < 600)
      judge.add({ seconds: 5, metrics: { errors: counts(0, 0), latency: counts(27, 60) } });
    expect(judge.explain()).toMatchObject({ verdict: 'rollback', why: expect.stringContaining('were slow (60%)') });
    expect(judge.seconds).toBeGreaterThan(60);
  });

  test('two requests, or one stray 500, settle nothing', () => {
    for (const canary of [
      { total: 2, bad: 0 },
      { total: 2, bad: 2 },
      { total: 40, bad: 1 },
    ]) {
      expect(
        replay([
          { at: 900, interval: { seconds: 900, metrics: { errors: { stable: { total: 900, bad: 0 }, canary } } } },
        ]).verdict,
      ).toBe('inconclusive');
    }
  });

  test('any counts give a verdict in words, and a canary with no errors is never rolled back', () => {
    const counts = fc
      .tuple(fc.oneof(fc.nat(3), fc.nat(1e9)), fc.constantFrom(0, 0.001, 0.5, 1))
      .map(([total, rate]) => ({ total, bad: Math.round(total * rate) }));
    const rows = fc.array(fc.record({ seconds: fc.constantFrom(0.01, 5, 3600), stable: counts, canary: counts }), {
      minLength: 1,
      maxLength: 30,
    });
    fc.assert(
      fc.property(rows, (rows) => {
        const judged = (change) =>
          replay(
            rows.map(({ seconds, stable, canary }) => ({
              at: 0,
              interval: { seconds, metrics: { errors: { stable, canary: change(canary) } } },
            })),
          );
        expect(judged((canary) => canary).why).not.toMatch(/NaN|Infinity|undefined/);
        expect(judged(({ total }) => ({ total, bad: 0 })).verdict).not.toBe('rollback');
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

test.each([5, 20, 35, 55])(
  'an outage of both versions is shared, though they are scraped %i seconds apart',
  (offset) => {
    const intervals = new Intervals(['errors']);
    const judge = new Judge(DEFAULT_RULES, ['errors']);
    const scraped = (track, rps, at) => [
      { track, part: 'requests', value: rps * at },
      { track, part: 'errors', value: rps * Math.min(120, Math.max(0, at - 200)) },
    ];
    for (let now = 60; now < 900 && judge.verdict === 'inconclusive'; now += 5) {
      const interval = intervals.add(
        [...scraped('stable', 450, now - (now % 60)), ...scraped('canary', 50, now - ((now + offset) % 60))],
        5,
      );
      if (interval) judge.add(interval);
    }
    expect(judge.verdict).toBe('promote');
  },
);

test('counters survive a reset, a late series and a process that was counting before', () => {
  const intervals = new Intervals(['errors']);
  const sample = (track, part, value, process = 'a') => ({ track, part, process, series: process, value });
  const next = (...samples) => intervals.add(samples, 5)?.metrics.errors;
  intervals.skip([sample('stable', 'requests', 1000), sample('canary', 'requests', 50)]);
  expect(next(sample('stable', 'requests', 1100), sample('canary', 'requests', 50))).toBeUndefined();
  expect(
    next(
      sample('stable', 'requests', 30),
      sample('stable', 'requests', 9e6, 'b'),
      sample('canary', 'requests', 60),
      sample('canary', 'errors', 2),
    ),
  ).toEqual({
    stable: { total: 130, bad: 0 },
    canary: { total: 10, bad: 2 },
  });
});

describe('a recording', () => {
  const CLEAN =
    'seconds,stable_requests,stable_errors,canary_requests,canary_errors\n15,1200,1,130,0\n30,1250,2,140,3\n';
  test.each([
    ['semicolons, CRLF and a byte order mark', `\ufeff${CLEAN.replaceAll(',', ';').replaceAll('\n', '\r\n')}`],
    ['tabs', CLEAN.replaceAll(',', '\t')],
    [
      'a title, empty rows and totals',
      `Canary of the shop,,,,\n\n${CLEAN.replace('\n30', '\n,,,,\n\n30')}Total,2450,3,270,3\n`,
    ],
    [
      'headings as people write them',
      CLEAN.replace('stable_requests', '" Stable Requests "').replace('seconds', 'SECONDS'),
    ],
    ['thousands and decimals', CLEAN.replace('1200', '"1,200"').replace('130', '130.0')],
    ['European numbers', CLEAN.replaceAll(',', ';').replace('1200', '1.200').replace('130', '130,0')],
    [
      'other columns, in another order',
      'note,canary_errors,canary_requests,stable_errors,stable_requests,seconds\nx,3,140,2,1250,30\n,0,130,1,1200,15',
    ],
    ['lengths in place of times', CLEAN.replace('\n30,', '\n15,')],
  ])('reads the same with %s', (_, text) =>
    expect(readRecording('a.csv', text)).toEqual(readRecording('a.csv', CLEAN)),
  );

  test.each([
    [CLEAN.replace('canary_errors', 'oops'), /a.csv:1: the column canary_errors is missing/],
    [CLEAN.replace('1200', '1.200'), /a.csv:2: .*thousands or decimals/],
    [CLEAN.replace('1200', '1,200'), /a.csv:2: it has more cells/],
    [CLEAN.replace(',3\n', ',\n'), /a.csv:3: canary_errors is ""/],
    [CLEAN.replace(',3\n', ',NaN\n'), /a.csv:3: /],
    [CLEAN.replace(',3\n', ',-3\n'), /a.csv:3: /],
    [CLEAN.replace(',3\n', ',300\n'), /a.csv:3: canary_errors is more than/],
    [`${CLEAN}30,1,0,1,0`, /a.csv:4: second 30 is on line 3 too/],
    [CLEAN.replace('\n30,', '\n#DIV/0!,'), /a.csv:3: seconds is/],
    ['', /no header/],
  ])('%j is refused', (text, message) => expect(() => readRecording('a.csv', text)).toThrow(message));
});

test.each([
  ['counts: x, errors: { rise: 100% }', /rise must be a percentage/],
  ['counts: x, errors: { rise: 0.5 }', /with its sign/],
  ['counts: x, bake: 1h', /could never promote/],
  ['counts: x, steps: [0]', /at least 1/],
  ['prometheus: { url: x, requests: a, errors: b }', /compared with itself/],
  ['prometheus: { url: x, requests: "a{track}", errors: "b{track}", canary: stable }', /never show a difference/],
  ['', /either `prometheus` or `counts`/],
])('a canary with { %s } is refused at load', (canary, message) => {
  const environment = `{ name: a, target: { kind: command, deploy: x, version: x, shift: x }, canary: { ${canary} } }`;
  expect(() => parseConfig(`services: { shop: { repository: x, ci: x, environments: [${environment}] } }`)).toThrow(
    message,
  );
});
