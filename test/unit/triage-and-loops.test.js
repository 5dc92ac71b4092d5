import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findLoop } from '../../policies/loops.ts';
import { gistOf, judgeFailure } from '../../policies/triage.ts';

const tally = ([failures, runs, ...messages]) => ({ failures, runs, messages });
const judge = (candidate, control) => judgeFailure({ candidate: tally(candidate), control: tally(control) });

describe('flake or regression', () => {
  test.each([
    ['fails as it did on the live version', [1, 4], [10, 40], 'flaky'],
    ['has only ever failed', [3, 3], [0, 20], 'regression'],
    ['was flaky and now always fails', [14, 14], [10, 40], 'regression'],
    ['was a little flaky and is now much worse', [12, 20], [2, 60], 'regression'],
    ['passed one rerun, with a clean record', [1, 2], [0, 20], 'undecided'],
    ['fails with a message never seen before', [1, 4, 'wrong total'], [10, 40, 'timed out'], 'undecided'],
  ])('a test that %s', (_, candidate, control, verdict) => expect(judge(candidate, control)).toBe(verdict));

  test('one more failure never excuses a test, and no reputation excuses one that has not passed', () => {
    const counts = fc.tuple(fc.nat(40), fc.nat(40)).map(([failures, passes]) => [failures, failures + passes]);
    fc.assert(
      fc.property(counts, counts, ([failures, runs], control) => {
        if (judge([failures + 1, runs + 1], control) !== 'flaky')
          expect(judge([failures + 2, runs + 2], control)).not.toBe('flaky');
        expect(judge([failures + 1, failures + 1], control)).not.toBe('flaky');
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test('messages are compared without what differs on every run', () => {
    expect(gistOf('timed out after 5012 ms on 10.0.0.7:41822\n at x')).toBe(
      gistOf('timed out after 507 ms on 10.0.0.9:50111\n at y'),
    );
    expect(gistOf('expected 200, got 503')).not.toBe(gistOf('expected 200, got 404'));
  });
});

describe('loops', () => {
  const moves = (text) => text.split(' ').map((pair) => [...pair]);
  test.each([
    ['the same action and result a third time', 'xy a1 a1 a1', true],
    ['a cycle of two', 'a1 b2 a1 b2 a1 b2', true],
    ['a cycle of six', 'a1 b2 c3 d4 e5 f6 a1 b2 c3 d4 e5', true],
    ['an argument that varies while the result never does', 'a1 b1 c1 d1 e1 f1', true],
    ['the same thing twice', 'a1 a1 b2', false],
    ['polling something that moves', 'a1 a2 a3 a4 a5 a6 a7 a8 a9', false],
    ['a long batch', 'a1 b2 c3 d4 e5 f6 g7 h8 i9', false],
  ])('%s: %s', (_, text, isLoop) => expect(findLoop(moves(text)) !== undefined).toBe(isLoop));
});
