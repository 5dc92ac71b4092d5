import { expect, test } from 'vitest';
import { answerIn } from '../../activities/targets/printed-version.ts';

test.each([
  ['', ''],
  ['Warning: a newer CLI is out\nabc1234\r\n\n', 'abc1234'],
  ['web1 abc1234\nweb2 abc1234\n', 'web2 abc1234'],
  ['20270104 request 0123456789abcdef\nabc1234\n', 'abc1234'],
  ['proxy:def5678\nshop:abc1234\n', 'shop:abc1234'],
])('a version command that prints %j answers %j', (stdout, printed) =>
  expect(answerIn(stdout, String)).toEqual({ printed }),
);

test.each([
  'def5678\nabc1234\n',
  'web1: def5678\r\nweb2: \u001b[32mabc1234\u001b[0m\r\n',
  'shop:def5678 shop:abc1234',
  'shop:def5678@sha256:00aa,shop:abc1234@sha256:11bb',
  `def5678${'0'.repeat(33)}\nabc1234${'0'.repeat(33)}`,
])('hosts that differ, as in %j, are on no version', (stdout) =>
  expect(answerIn(stdout, String)).toEqual({ down: '`version` names more than one version: def5678, abc1234' }),
);
