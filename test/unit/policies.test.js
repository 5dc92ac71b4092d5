import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NO_SPEND } from '../../domain/state.ts';
import { overBudget } from '../../policies/budget.ts';
import { anyMatches, judgesIn, matcher, migrationsIn } from '../../policies/judges.ts';
import { parsePolicy, rule } from '../../policies/rules.ts';

describe('rules', () => {
  const shipped = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
  const answer = (policy, name, more = {}) =>
    rule(parsePolicy(policy, 'policy.yaml', shipped), {
      action: { name, effect: 'change' },
      environment: {
        name: 'production',
        production: true,
        first: false,
        drifted: false,
        canary: '',
        ...more.environment,
      },
      change: { files: ['a'], migrations: [], judges: [], authors: [], unreviewed: [], merged: true, ...more.change },
      tests: { flaky: [] },
      service: 'shop',
      trigger: 'merge',
      level: 'on-rails',
      rung: 2n,
      now: new Date(0),
    }).answer;

  test.each([
    ['deploy', {}, 'allow'],
    ['deploy', { change: { migrations: ['m'] } }, 'ask'],
    ['deploy', { change: { judges: ['j'] } }, 'ask'],
    ['deploy', { change: { merged: false } }, 'ask'],
    ['deploy', { change: { unreviewed: ['c'] } }, 'ask'],
    ['deploy', { environment: { canary: 'inconclusive' } }, 'ask'],
    ['deploy', { environment: { first: true } }, 'ask'],
    ['deploy', { environment: { drifted: true } }, 'ask'],
    ['schema.alter', {}, 'deny'],
    ['monitoring.alter', {}, 'deny'],
    ['something.new', {}, 'ask'],
  ])('the shipped policy on %s with %j: %s', (name, facts, expected) => expect(answer('', name, facts)).toBe(expected));

  test('the strictest wins, an error denies, and a shipped rule goes only by name', () => {
    expect(answer('rules: [{ name: all, when: true, then: allow }]', 'schema.alter')).toBe('deny');
    expect(answer('rules: [{ name: wide, when: rung < 3, then: Ask }]', 'deploy')).toBe('ask');
    expect(answer('rules: [{ name: oops, when: "change.files[5] == \'x\'", then: allow }]', 'deploy')).toBe('deny');
    expect(answer('without: migrations', 'deploy', { change: { migrations: ['m'] } })).toBe('allow');
  });

  test.each([
    ['without: [migration]', /:1: without\[0\] is not a shipped rule/],
    ['rules:\n  - { name: migrations, when: true, then: ask }', /:2: .* is taken/],
    ['rules:\n  - name: a\n    when: service\n    then: ask', /:3: .*gives string/],
    ['rules:\n  - name: a\n    when: service = 1\n    then: ask', /:3: .*not a CEL condition/],
    ['rules:\n  - name: a\n    when: true\n    then: maybe', /:4: .*allow, screen, ask, deny/],
  ])('%j is refused', (policy, message) => expect(() => answer(policy, 'deploy')).toThrow(message));
});

test('a budget may be spent to the last unit, and an unknown cost is never free', () => {
  const limits = { actions: 10, time: 1000, tokens: 100, usd: 0.3 };
  const check = (run, day, more) =>
    overBudget({ run: limits, day: limits }, { run: { ...NO_SPEND, ...run }, day: { ...NO_SPEND, ...day } }, more);
  expect(check({ usd: 0.1, actions: 9 }, {}, { usd: 0.2, actions: 1 })).toBeUndefined();
  expect(check({ actions: 10 }, {}, { actions: 1 })).toContain('is spent (budget.run.actions)');
  expect(check({}, { tokens: 90 }, { tokens: 11 })).toMatch(/too little left.*budget.day.tokens/);
  expect(check({}, {}, { usd: Number.NaN })).toContain('budget.run.usd');
});

describe('special files', () => {
  const FILES = ['ci.sh', 'ops/ci.sh', 'app.js', 'package.json', 'Makefile', '.github/workflows/ci.yml', 'README.md'];
  test.each([
    [{ run: './ci.sh' }, ['ci.sh']],
    [{ run: 'A=1 bash -e "ci.sh" app.js' }, ['ci.sh']],
    [{ run: 'cd ops && timeout 5m ./ci.sh' }, ['ops/ci.sh']],
    [{ run: 'true', setup: 'sh ci.sh', cwd: 'ops' }, ['ops/ci.sh']],
    [{ run: 'npm ci; make test' }, ['Makefile', 'package.json']],
    [{ run: 'grep -q ok README.md && node --check app.js' }, []],
  ])('%j is judged by %j', (ci, expected) => {
    const { scripts, packages } = judgesIn(FILES, { ci, environments: [], judges: [] });
    expect([...scripts, ...packages].sort()).toEqual(['.github/workflows/ci.yml', ...expected]);
  });

  test("a migration counts unless it is another service's", () => {
    const [shop, mail] = ['shop', 'mail'].map((name) => ({ paths: [name], repository: { url: 'mono' } }));
    const files = ['shop/Migrations/1.cs', 'mail/db/migrate/1.rb', 'db/migrations/1.sql', 'shop/migrations.md'];
    expect(migrationsIn(files, shop, [shop, mail])).toEqual(['shop/Migrations/1.cs', 'db/migrations/1.sql']);
    expect(migrationsIn(files, { ...shop, migrations: ['db/**'] }, [])).toEqual(['db/migrations/1.sql']);
  });
});

test('the quick look at whether a change touches some paths agrees with matching every file', () => {
  const pathOf = (...parts) =>
    fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 3 }).map((each) => each.join('/'));
  const files = fc.array(pathOf('a', 'b', 'a.b', 'ab', 'c d'));
  const globs = fc.array(
    fc
      .tuple(pathOf('a', 'b', 'a.b', 'c d', '*', '**', 'a*', '{a,b}', '!a', '(a|b)'), fc.constantFrom('', '/'))
      .map((parts) => parts.join('')),
    { minLength: 1, maxLength: 2 },
  );
  fc.assert(
    fc.property(files, globs, (files, globs) => anyMatches(files, globs) === files.some(matcher(globs))),
    { seed: 9, numRuns: 1000 },
  );
});
