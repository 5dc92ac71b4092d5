import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DAY_MS } from '../../domain/text.ts';
import { deliveryOf, deploymentsIn } from '../../policies/delivery.ts';
import { csvRow } from '../../policies/spreadsheet.ts';
import { objectionTo, refuseIfExposed } from '../../supervisor/inbound/origins.ts';
import { SESSION_MS, Sessions } from '../../supervisor/inbound/sessions.ts';
import { signInRoutes } from '../../supervisor/inbound/sign-in.ts';

const SEEDED = { seed: 7, numRuns: 200 };

describe('delivery figures', () => {
  /** Steps as `verified a`, ten milliseconds apart. Everything was merged at 0. */
  const milestones = (steps, service = 'shop') =>
    steps.map((step, index) => {
      const [type, sha] = step.split(' ');
      return {
        at: 10 * (index + 1),
        service,
        environment: 'live',
        type,
        sha,
        run: sha,
        merged: type === 'verified' ? 0 : null,
      };
    });
  const clean = (leadMs) => ({ hasFailed: false, leadMs });
  const failed = (restoreMs) => ({ hasFailed: true, restoreMs });

  test.each([
    ['a clean release', 'deploying a, verified a', [clean(20)]],
    ['a rollback', 'adopted a, deploying b, restored a', [failed(10)]],
    ["a person's later rollback", 'adopted a, deploying b, verified b, restored a', [failed(20)]],
    ['a fix forward', 'deploying a, deploying b, verified b', [failed(20), clean(30)]],
    ['a deploy that was left', 'deploying a', [failed(undefined)]],
    ['a deploy under way', 'deploying open', []],
    ['a deploy that changed nothing', 'deploying a, untouched a', []],
    ['a resumed deploy', 'deploying a, deploying a, verified a', [clean(30)]],
    ['the live commit again', 'deploying a, verified a, deploying a, verified a', [clean(20)]],
    ['an observed pipeline', 'verified a', [clean(10)]],
    ['a restore of the manifest alone', 'deploying a, verified a, restored a', [clean(20)]],
  ])('%s', (_, steps, expected) => {
    expect(deploymentsIn(milestones(steps.split(', ')), (run) => run === 'open')).toMatchObject(expected);
  });

  test('count each release once and each rollback as a failure, however services interleave', () => {
    fc.assert(
      fc.property(
        fc.array(fc.array(fc.boolean()), { maxLength: 4 }),
        fc.integer({ min: 1, max: 40 }),
        (fleet, days) => {
          const all = fleet.flatMap((outcomes, service) => {
            let live = 'first';
            const steps = outcomes.flatMap((isGood, sha) => {
              if (isGood) live = sha;
              return [`deploying ${sha}`, `${isGood ? 'verified' : 'restored'} ${live}`];
            });
            return milestones(steps, `s${service}`);
          });
          all.sort((a, b) => a.at - b.at);
          const view = deliveryOf(
            deploymentsIn(all, () => false),
            0,
            days * DAY_MS,
          );
          const totals = { deployments: fleet.flat().length, failed: fleet.flat().filter((isGood) => !isGood).length };
          expect(view).toMatchObject({
            ...totals,
            perDay: totals.deployments / days,
            restoreMs: totals.failed ? 10 : null,
          });
          expect(view.failureRate).toBe(totals.deployments ? totals.failed / totals.deployments : null);
          for (const parts of [view.days, view.services])
            for (const key of Object.keys(totals))
              expect(parts.reduce((sum, part) => sum + part[key], 0)).toBe(totals[key]);
        },
      ),
      SEEDED,
    );
  });
});

test('an exported cell keeps its text, and is never a formula', () => {
  const text = fc.string({ unit: fc.constantFrom(...'=+-@",;\t\r\n a1é') });
  fc.assert(
    fc.property(fc.array(text, { minLength: 1 }), (cells) => {
      const [read, ...others] = parse(csvRow(cells));
      expect([read.map((cell) => cell.replace(/^'/, '')), others]).toEqual([cells, []]);
      for (const cell of read) expect(cell).not.toMatch(/^\s*[=+\-@]/);
    }),
    SEEDED,
  );
});

describe('whom Belay answers', () => {
  const local = { host: '127.0.0.1' };
  const hosted = { host: '0.0.0.0', origin: 'https://belay.test' };
  test.each([
    [true, local, 'http://localhost:9/api/halt', { origin: 'http://localhost:9', 'sec-fetch-site': 'same-origin' }],
    [true, local, 'http://127.0.0.1:9/', { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate' }],
    [true, local, 'http://proxy.test/webhooks/forge', {}],
    [false, local, 'http://127.0.0.1:9/api/halt', { origin: 'http://127.0.0.1:10' }],
    [false, local, 'http://127.0.0.1:9/api/halt', { origin: 'null' }],
    [false, local, 'http://127.0.0.1:9/api/plan', { 'sec-fetch-site': 'same-site', 'sec-fetch-mode': 'navigate' }],
    [false, local, 'http://127.0.0.1.other.test:9/', {}],
    [false, local, 'http://other.test/metrics', {}],
    [true, hosted, 'http://belay.test/api/halt', { origin: 'https://belay.test' }],
    [true, hosted, 'http://pod.test:8080/metrics', {}],
    [true, hosted, 'http://127.0.0.1:8080/api/status', {}],
    [false, hosted, 'http://belay.test/api/halt', { origin: 'http://belay.test' }],
    [false, hosted, 'http://pod.test:8080/api/status', {}],
  ])('%s: %j %s %j', (isAnswered, place, url, headers) => {
    expect(objectionTo(place, new URL(url), new Headers(headers)) === undefined).toBe(isAnswered);
  });

  test('beyond loopback, only behind TLS', () => {
    for (const host of ['0.0.0.0', '::', '']) expect(() => refuseIfExposed({ host })).toThrow('origin');
    for (const place of [local, { host: '::1' }, hosted]) expect(() => refuseIfExposed(place)).not.toThrow();
  });
});

test('links and sessions expire, a session needs both halves, and no secret is stored', () => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-sessions-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  let now = 0;
  const file = join(folder, 'sessions.json');
  const sessions = new Sessions(file, () => now);
  const [used, late] = [sessions.invite('a'), sessions.invite('a')];
  expect([sessions.redeem(used), sessions.redeem(used)]).toEqual(['a', undefined]);
  const [kept, closed] = [sessions.open('a'), sessions.open('a')];
  sessions.close(closed);
  for (const secret of [late, kept.cookie, kept.key]) expect(readFileSync(file, 'utf8')).not.toContain(secret);

  now = SESSION_MS - 1;
  const restarted = new Sessions(file, () => now);
  expect(sessions.redeem(late)).toBeUndefined();
  expect([kept, closed, { ...kept, key: '' }].map((each) => restarted.tokenOf(each))).toEqual([
    'a',
    undefined,
    undefined,
  ]);
  now++;
  expect(restarted.tokenOf(kept)).toBeUndefined();
});

test('a session works behind a proxy that asks for a password of its own', async () => {
  const sessions = { tokenOf: ({ cookie, key }) => cookie + key };
  const tokens = { holderOf: (token) => token === 'ab' };
  const api = signInRoutes({ tokens, sessions }, 'x').get('/', (c) => c.json({}));
  const statusWith = async (authorization) =>
    (await api.request('/', { headers: { authorization, cookie: 'belay-x=a', 'belay-key': 'b' } })).status;
  expect([await statusWith('Basic dTpw'), await statusWith('Bearer wrong')]).toEqual([200, 401]);
});
