import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, symlink, truncate, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { ReportParser } from '../../activities/junit/report-parser.ts';
import { readReports, removeReports } from '../../activities/junit/reports.ts';
import { InputError } from '../../domain/errors.ts';

let scratch;
let checkout;
beforeEach(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'belay-junit-'));
  checkout = join(scratch, 'checkout');
  await mkdir(checkout);
});
afterEach(() => rm(scratch, { recursive: true }));

async function put(path, content) {
  await mkdir(dirname(join(checkout, path)), { recursive: true });
  await writeFile(join(checkout, path), content);
}
const read = (pattern) => readReports(checkout, pattern, new AbortController().signal);
async function testsOf(xml) {
  await put('report.xml', xml);
  return (await read('report.xml')).tests;
}
const suite = (body, attributes = '') => `<testsuite name="s" ${attributes}>${body}</testsuite>`;
const testcase = (body = '', attributes = '') => `<testcase name="t" ${attributes}>${body}</testcase>`;
const PASSING = suite(testcase());

describe('outcomes', () => {
  test.each([
    ['', '', { outcome: 'passed' }],
    ['<system-out><![CDATA[<failure/>]]></system-out>', '', { outcome: 'passed' }],
    ['<failure/>', 'status="passed"', { outcome: 'failed' }],
    ['<error message="no route">trace</error>', '', { outcome: 'failed', message: 'no route' }],
    ['<failure message="Failed">got 2</failure>', '', { outcome: 'failed', message: 'Failed: got 2' }],
    ['<skipped/><error type="Teardown"/>', '', { outcome: 'failed', message: 'Teardown' }],
    ['<failure>first</failure><rerunFailure>second</rerunFailure>', '', { outcome: 'failed', message: 'first' }],
    ['<flakyFailure/><flakyError/>', '', { outcome: 'passed', failedAttempts: 2 }],
    ['<flakyFailure>a</flakyFailure><failure>b</failure>', '', { outcome: 'failed', message: 'b' }],
    ['', 'status="fail"', { outcome: 'failed' }],
    ['<skipped/>', '', { outcome: 'skipped' }],
    ['', 'status="notrun"', { outcome: 'skipped' }],
    ['', 'status="disabled"', { outcome: 'skipped' }],
    ['', 'status="run" result="skipped"', { outcome: 'skipped' }],
  ])('%s %s', async (body, attributes, expected) => {
    expect(await testsOf(suite(testcase(body, attributes)))).toStrictEqual([{ name: 's::t', title: 't', ...expected }]);
  });

  test('a failure outlives any pass or skip of the same name, in any file', async () => {
    const bodies = fc.array(fc.constantFrom('', '<failure/>', '<skipped/>', '<flakyError/>'), { minLength: 1 });
    const property = fc.asyncProperty(bodies, fc.nat(10), async (all, split) => {
      await put('a.xml', suite(all.slice(0, split).map((body) => testcase(body))));
      await put('b.xml', suite(all.slice(split).map((body) => testcase(body))));
      const ran = all.some((body) => body !== '<skipped/>');
      const outcome = all.includes('<failure/>') ? 'failed' : ran ? 'passed' : 'skipped';
      expect(await read('*.xml')).toMatchObject({ files: 2, tests: [{ outcome }] });
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test.each([
    [suite(`${testcase()}<error message="setup"/>`, 'errors="1"'), ['s::(suite error)']],
    [suite(testcase(), 'errors="1"'), ['s::(unlisted failures)']],
    [suite(testcase('<failure/>'), 'failures="2"'), ['s::t', 's::(unlisted failures)']],
    [suite(testcase('<failure/>'), 'failures="1" errors="1"'), ['s::t']],
    [suite(testcase('<flakyError/>'), 'errors="1"'), []],
    [`<testsuites failures="1">${PASSING}</testsuites>`, ['(unlisted failures)']],
    [`<testsuites failures="1">${suite('', 'failures="1"')}</testsuites>`, ['s::(unlisted failures)']],
  ])('failures outside any testcase count: %s', async (xml, names) => {
    const failed = (await testsOf(xml)).filter(({ outcome }) => outcome === 'failed');
    expect(failed.map(({ name }) => name)).toEqual(names);
  });

  test('a long message is capped between characters', async () => {
    const [{ message }] = await testsOf(suite(testcase(`<failure>${'😀'.repeat(50_000)}</failure>`)));
    expect(message).toBe(`${'😀'.repeat(249)}…`);
  });
});

describe('names', () => {
  const inFile = (host) =>
    `<testsuite name="a.spec.ts" hostname="${host}"><testcase classname="a.spec.ts" name="pays"/></testsuite>`;

  test.each([
    ['a class', suite(testcase('', 'classname="shop.Cart"'), 'hostname="ci-7"'), ['shop.Cart::t']],
    ['the nearest suite', `<testsuite name="all">${PASSING}</testsuite>`, ['s::t']],
    ['jest-junit', suite('<testcase classname="cart adds" name="cart adds"/>'), ['cart adds']],
    ['mocha', suite('<testcase classname="adds" name="cart adds"/>'), ['cart adds']],
    ['Node', `<testsuites>${suite(suite(testcase('', 'classname="test"')))}</testsuites>`, ['s > s::t']],
    ['Vitest', `<testsuites name="vitest tests">${inFile('ci-7')}</testsuites>`, ['a.spec.ts::pays']],
    [
      'Playwright',
      `<testsuites id="" name="">${inFile('webkit')}${inFile('firefox')}</testsuites>`,
      ['[webkit] a.spec.ts::pays', '[firefox] a.spec.ts::pays'],
    ],
    ['line breaks', suite('<testcase name="a&#13;&#10;b"/>'), ['s::a b']],
  ])('%s', async (_, xml, names) => {
    expect((await testsOf(xml)).map(({ name }) => name)).toEqual(names);
  });
});

describe('XML', () => {
  const untidy = `\uFEFF\n\n<?xml version="1.0"?>\r\n<!DOCTYPE testsuite SYSTEM "junit.dtd">${suite(
    testcase('<failure>\x1b[31mred&#27;[0m\0&#0; &#55357;&#56832; ]]> é</failure>', 'time="<1"'),
  )}`;

  test('what real tools emit is read', async () => {
    expect(await testsOf(untidy)).toMatchObject([{ outcome: 'failed', message: 'red 😀 ]]> é' }]);
  });

  test('where the chunks fall makes no difference, and no truncation is accepted', async () => {
    const whole = await testsOf(untidy);
    for (let cut = 1; cut < untidy.length; cut++) {
      const results = [];
      const split = new ReportParser('r.xml', (result) => results.push(result));
      const truncated = new ReportParser('r.xml', () => {});
      for (const parser of [split, truncated]) parser.write(untidy.slice(0, cut));
      split.write(untidy.slice(cut));
      split.end();
      expect(results).toEqual(whole);
      expect(() => truncated.end()).toThrow(InputError);
    }
  });

  test.each([
    ['empty', '', /^report.xml:1: the report is empty/],
    ['blank', '\n', /^report.xml:2: malformed XML/],
    ['truncated', '<testsuite>\n<testcase name="a"/>\n', /^report.xml:3: malformed XML: unclosed tag.*Check that/],
    ['two roots', PASSING + PASSING, /only one root/],
    ['another format', '<project/>', /<project>, so this is not a JUnit report/],
    ['UTF-16', Buffer.from(`\uFEFF${PASSING}`, 'utf16le'), /not UTF-8/],
    ['an entity', `<!DOCTYPE a [<!ENTITY e "x">]>${suite('&e;')}`, /undefined entity/],
    ['an external entity', `<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]>${suite('&e;')}`, /undefined entity/],
    ['a reference that swallows a failure', suite(testcase('&#<failure/>;')), /malformed XML/],
    ['an unescaped ampersand', suite(`& ${testcase().repeat(1000)}`), /"&" on or above this line/],
    ['deep', '<testsuite>'.repeat(101), /nested past the limit/],
    ['endless attributes', `<testsuite ${'a="" '.repeat(10_000)}`, /over 1000 attributes/],
  ])('refuses: %s', async (_, xml, message) => {
    const error = await testsOf(xml).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
  });
});

describe('files', () => {
  test.each([
    ['**/*.xml', 4],
    ['*.xml', 1],
    ['./out/*.xml', 1],
    ['out/a.xml', 1],
    ['{out,.hidden/deep}/*.xml', 2],
    ['*/*/*.xml', 2],
    ['absent/*.xml', 0],
  ])('%s matches %i', async (pattern, files) => {
    for (const path of ['a.xml', 'out/a.xml', 'out/b.xml/c.xml', '.hidden/deep/a.xml']) await put(path, PASSING);
    expect((await read(pattern)).files).toBe(files);
    await removeReports(checkout, pattern);
    expect((await read('**')).files).toBe(4 - files);
  });

  test('symlinks and FIFOs are never read, and nothing outside is removed', async () => {
    await put('../outside/a.xml', PASSING);
    await symlink('../outside', join(checkout, 'linked'));
    await symlink('../outside/a.xml', join(checkout, 'link.xml'));
    execFileSync('mkfifo', [join(checkout, 'fifo.xml')]);
    for (const pattern of ['linked/a.xml', 'linked/*.xml', '{..,x}/outside/*.xml', '**/*.xml']) {
      expect(await read(pattern)).toEqual({ files: 0, tests: [] });
      await removeReports(checkout, pattern);
    }
    expect(existsSync(join(scratch, 'outside/a.xml'))).toBe(true);
    expect(await readdir(checkout)).toEqual(['linked']);
  });

  test('a pattern must stay inside the checkout', async () => {
    for (const pattern of ['', '../*.xml', join(scratch, '*.xml'), '!a.xml']) {
      await expect(read(pattern)).rejects.toThrow(/inside the checkout/);
      await expect(removeReports(checkout, pattern)).rejects.toThrow(InputError);
    }
  });

  test('too many bytes are refused unread', async () => {
    await put('huge.xml', '');
    await truncate(join(checkout, 'huge.xml'), 2 ** 28 + 1);
    await expect(read('*.xml')).rejects.toThrow(/huge.xml:1: .*limit of 256 MiB/);
  });

  test('timers run while a large report is read, and one can abort it', async () => {
    await put('large.xml', suite(testcase().repeat(1_000_000)));
    await expect(readReports(checkout, '*.xml', AbortSignal.timeout(20))).rejects.toThrow(/aborted/);
  });
});
