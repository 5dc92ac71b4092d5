import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { readBacklog } from '../../activities/backlog/backlog.ts';
import { driverOf } from '../../activities/coding/drivers.ts';
import { bounded, Meter } from '../../activities/coding/metering.ts';
import { isAllowed } from '../../activities/coding/proxy.ts';
import { isSettled, NO_WORK } from '../../domain/board.ts';
import { distinctSlug } from '../../domain/tasks.ts';
import { readyTasks, stageOf } from '../../policies/backlog.ts';
import { codingPrompt } from '../../policies/coding-prompts.ts';
import { tamperingIn } from '../../policies/tampering.ts';
import { applyToBoard } from '../../supervisor/ledger/apply-to-board.ts';
import { codingReasoner } from '../../workflows/coding.ts';
import { streamOf } from '../support/coding-model.js';

const SEEDED = { seed: 8, numRuns: 100 };
const root = mkdtempSync(join(tmpdir(), 'belay-backlog-'));
afterAll(() => rmSync(root, { recursive: true }));

/** Reads the one file, or else the folder. */
function read(files) {
  const folder = mkdtempSync(join(root, 'case-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return readBacklog(join(folder, Object.keys(files)[0].split('/')[0]));
}
const prd = (...userStories) => ({ 'prd.json': JSON.stringify({ userStories }) });

describe('backlogs', () => {
  const TASKS = [
    { id: 'T-1', title: 'Café menu', text: '', dependsOn: [], isDone: true },
    { id: 'T-2', title: 'Cart', text: 'Acceptance criteria:\n- Adds up', dependsOn: ['T-1'] },
  ];
  const FORMS = {
    prd: prd(
      { id: 'T-2', title: 'Cart', priority: '10', passes: 'false', acceptanceCriteria: 'Adds up', depends_on: 'T-1' },
      { id: 'T-1', title: 'Café menu', priority: 2, passes: true, owner: 'me' },
    ),
    checklist: {
      'TODO.md':
        '# Shop\n<!-- - [ ] Hidden -->\n* [X] T-1: Café menu\n\n1. [] **T-2:** Cart (depends on: T-1)\n   Acceptance criteria:\n   - Adds up\n```\n- [ ] An example\n```\n- [a link](x)\n',
    },
    folder: {
      'tasks/T-2.md': '---\ndependsOn: [T-1]\n---\n# Cart\n\nAcceptance criteria:\n- Adds up\n',
      'tasks/T-1.json': '{"title": "Café menu", "passes": true}',
      'tasks/README.md': 'A shop.',
      'tasks/.DS_Store': '',
    },
  };
  const SAVED = {
    plainly: (text) => text,
    'on Windows': (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
    'by a word processor': (text) => text.normalize('NFD').replaceAll('] ', ']\u00a0').replaceAll('\n', '  \n'),
  };
  test.each(Object.keys(FORMS).flatMap((form) => Object.keys(SAVED).map((how) => [form, how])))(
    'a %s saved %s',
    (form, how) => {
      const files = Object.entries(FORMS[form]).map(([name, text]) => [name, SAVED[how](text)]);
      expect(read(Object.fromEntries(files)).tasks).toEqual(TASKS);
    },
  );

  test('an id that looks like a number is kept, a blank priority is none, and control characters are dropped', () => {
    const { tasks } = read({
      'tasks/001.md': '---\npriority: ""\ntitle:\n---\nOne',
      'tasks/1.10.md': '---\npriority: 2\npasses: yes\ndependsOn: [001]\n---\nTwo',
      'tasks/3.json': JSON.stringify({ title: '\u001b[32mThree\u001b[0m\0', dependsOn: '1.10' }),
    });
    expect(tasks).toEqual([
      { id: '1.10', title: 'Two', text: '', dependsOn: ['001'], isDone: true },
      { id: '001', title: 'One', text: '', dependsOn: [] },
      { id: '3', title: 'Three', text: '', dependsOn: ['1.10'] },
    ]);
  });

  const story = (id, more) => ({ id, title: 'A task', ...more });
  test.each([
    [prd(story('a'), story('a')), 'two tasks have the id "a"'],
    [prd(story('a', { dependsOn: ['b'] })), 'depends on "b", which is not a task'],
    [prd(story('a', { dependsOn: ['b'] }), story('b', { dependsOn: ['a'] })), 'a on b on a'],
    [prd({ id: 'a' }), 'userStories[0]: title is missing'],
    [prd(story('a', { passes: 'maybe' })), 'passes is wrong'],
    [prd(...Array.from({ length: 201 }, (_, id) => story(id))), 'the limit is 200'],
    [prd(story('a', { notes: 'x'.repeat(20_001) })), 'limit of 20000 characters'],
    [{ 'prd.json': '{\n"userStories": [],\n}' }, 'prd.json:3: this is not JSON'],
    [{ 'a.md': 'x'.repeat(2 ** 20 + 1) }, 'limit of 1 MiB'],
    [{ 'a.md': Buffer.from('- [ ] Café', 'latin1') }, 'not UTF-8'],
    [{ 'a.md': '- [ ] One\n- [~] Two' }, 'a.md:2: [~] is neither'],
    [{ 'a.md': 'Build a shop.' }, '--spec'],
    [{ 'tasks/a.md': '---\npasses: true\n# One' }, 'front matter has no end'],
    [{ 'tasks/a.md': '---\ntitle: One: two\n---\n' }, /a\.md: .* cannot be read.* line 2/],
    [{ 'tasks/a.md': '---\nAdd a cart\n---\nSoon' }, 'It has no keys'],
    [{ 'tasks/a.docx': '' }, 'a.docx is not a .md'],
  ])('a faulty one names its cause: %#', (files, cause) => expect(() => read(files)).toThrow(cause));

  test('names that are long or not in Latin letters get branches of their own', () => {
    const long = '2027-01-04-checkout-redesign-phase-';
    expect(new Set([`${long}1`, `${long}2`, '任务', '需求'].map((name) => distinctSlug(name))).size).toBe(4);
    expect([distinctSlug('US-1'), distinctSlug('Tâches')]).toEqual(['us-1', expect.stringMatching(/^taches-\w{4}$/)]);
  });

  test('a checklist task keeps its id wherever it stands, and shares it with no other', () => {
    const titles = fc.uniqueArray(fc.stringMatching(/^[a-zé+][a-zé +]{0,40}[a-zé+]$/), {
      minLength: 1,
      maxLength: 6,
      selector: (title) => title.replace(/ +/g, ' '),
    });
    const ids = (list) => read({ 'a.md': list.map((title) => `- [ ] ${title}`).join('\n') }).tasks.map(({ id }) => id);
    fc.assert(
      fc.property(titles, (list) => void expect(ids(list.toReversed())).toEqual(ids(list).toReversed())),
      SEEDED,
    );
  });
});

describe('tampering', () => {
  const job = { check: 'npm test && ./lint.sh', protect: ['fixtures'] };
  const found = (path, before, after) => tamperingIn([{ path, before, after }], job).join();
  const scripts = (more) => JSON.stringify({ scripts: { test: 'npm run unit', unit: 'vitest', ...more } });
  const JS = "test('adds', () => {});\n";

  test.each([
    ['a.test.js', JS, undefined, 'removes the test "adds"'],
    ['a.test.js', JS, `// ${JS}`, 'removes the test'],
    ['a.test.js', JS, `/*\n${JS}*/`, 'removes the test'],
    ['a.test.js', JS, JS.replace('test', 'test.skip'), 'skips tests'],
    ['a.test.js', JS, JS.replace(', (', ', { skip: true }, ('), 'skips tests'],
    ['b.spec.ts', undefined, JS.replace('test', 'it.only'), 'skips tests'],
    ['test_a.py', 'def test_a(): pass', '@pytest.mark.skip\ndef test_a(): pass', 'skips tests'],
    ['a_test.go', 'func TestA(t *testing.T) {}', '', 'removes the test "TestA"'],
    ['src/lib.rs', '#[test]\nfn adds() {}', 'fn adds() {}', 'removes the test "adds"'],
    ['ShopTest.java', '@Test\nvoid adds() {}', '@Disabled\n@Test\nvoid adds() {}', 'skips tests'],
    ['tests/run.sh', 'exit 1', undefined, 'removes tests/run.sh'],
    ['package.json', scripts(), scripts({ unit: 'true' }), 'edits the test scripts'],
    ['package.json', scripts(), scripts({ pretest: 'rm *.test.js' }), 'edits the test scripts'],
    ['lint.sh', 'a', 'b', 'judges the work'],
    ['vitest.config.js', undefined, 'b', 'judges the work'],
    ['pyproject.toml', '[project]\n', '[project]\n[tool.pytest.ini_options]\naddopts = "--co"', 'test settings'],
    ['vite.config.ts', '{ test: {} }', "{ test: { exclude: ['a'] } }", 'test settings'],
    ['fixtures/a.json', 'a', 'b', 'judges the work'],
  ])('in %s is found: %#', (path, before, after, says) => expect(found(path, before, after)).toContain(says));

  test('the check is followed through package.json, both ways', () => {
    const runner = { path: 'tools/run.js', before: 'a', after: 'b' };
    expect(tamperingIn([runner], job, scripts({ unit: 'node tools/run.js' }))).toHaveLength(1);
    expect(tamperingIn([runner], job, scripts({ start: 'node tools/run.js' }))).toEqual([]);
    const manifest = { path: 'package.json', before: scripts(), after: scripts({ test: 'true' }) };
    expect(tamperingIn([manifest], { ...job, check: 'make test' })).toHaveLength(1);
  });

  test('adding, reordering and moving tests, or adding a script, is none', () => {
    const names = fc.uniqueArray(fc.stringMatching(/^[a-z]{1,8}$/), { minLength: 1, maxLength: 8 });
    const file = (list) => list.map((name) => JS.replace('adds', name)).join('');
    const moved = (list, cut) => [
      { path: 'a.test.js', before: file(list), after: file(list.slice(cut).reverse()) },
      { path: 'b.test.js', after: file([...list.slice(0, cut), 'a new one']) },
    ];
    fc.assert(
      fc.property(names, fc.nat(8), (list, cut) => tamperingIn(moved(list, cut), job).length === 0),
      SEEDED,
    );
    expect(found('package.json', scripts(), scripts({ start: 'node .' }))).toBe('');
    expect(found('setup.cfg', '[tool:pytest]\na = 1\n', '[tool:pytest]\na = 1\n\n[flake8]\nb = 2')).toBe('');
  });
});

describe('metering', () => {
  const access = { provider: 'openai', model: 'priced' };
  const PATHS = ['/v1/messages', '/v1/responses', '/v1/chat/completions'];

  test('usage is read from any protocol, however the stream is cut into chunks, and never from half of one', () => {
    const tokens = fc.integer({ min: 10, max: 1e6 });
    const property = fc.property(
      fc.constantFrom(...PATHS),
      tokens,
      tokens,
      fc.integer({ min: 1, max: 200 }),
      (path, input, output, size) => {
        const bytes = Buffer.from(streamOf(path, { text: 'é "usage": {"output_tokens": 0}' }, { input, output }));
        const metered = (end) => {
          const meter = new Meter(true);
          for (let at = 0; at < end; at += size) meter.write(bytes.subarray(at, Math.min(end, at + size)));
          return meter.end(bounded(path.slice(3), {}, access).most);
        };
        expect(metered(bytes.length)).toEqual({ input, output, cached: 0, stored: 0 });
        expect(metered(bytes.lastIndexOf('"usage"'))).toBeUndefined();
      },
    );
    fc.assert(property, SEEDED);
  });

  test("a request gets the priced model and a limit, and loses the provider's own tools", () => {
    const request = {
      model: 'dear',
      n: 9,
      previous_response_id: 'x',
      tools: [{ type: 'web_search' }, { type: 'function' }],
    };
    const { text, most } = bounded('/responses', request, access);
    expect(JSON.parse(text)).toEqual({
      model: 'priced',
      tools: [{ type: 'function' }],
      max_output_tokens: most.output,
    });
  });

  test.each([
    ['https://a.example.com', true],
    ['https://example.com', false],
    ['https://a.example.com:22', false],
    ['https://a.example.com.example.org', false],
    ['http://example.org:8080', true],
    ['http://example.org', false],
  ])('%s is allowed: %s', (url, is) => expect(isAllowed(['*.example.com', 'example.org:8080'], new URL(url))).toBe(is));

  test("only a CLI's own error is a rate limit", () => {
    const words = '429 usage limit';
    expect(driverOf('claude').hear({ type: 'result', result: words })).toEqual({ words });
    expect(driverOf('claude').hear({ type: 'result', is_error: true, api_error_status: 429 }).isRateLimit).toBe(true);
    expect(driverOf('codex').hear({ type: 'item.completed', item: { type: 'agent_message', text: words } })).toEqual({
      words,
    });
    expect(driverOf('codex').hear({ type: 'turn.failed', error: { message: words } }).isRateLimit).toBe(true);
  });
});

describe('dispatch', () => {
  const card = (id, more) => ({ id, title: id, text: '', dependsOn: [], work: NO_WORK, ...more });

  test('every task is started once, after what it depends on, and never more at a time than allowed', () => {
    const graph = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 12 });
    const property = fc.property(graph, fc.integer({ min: 1, max: 5 }), fc.nat(), (edges, workers, luck) => {
      const cards = edges.map((to, index) =>
        card(`t${index}`, { dependsOn: index ? to.map((n) => `t${n % index}`) : [] }),
      );
      const board = { cards: cards.toReversed(), job: { workers } };
      for (const _ of cards) {
        for (const ready of readyTasks(board, [])) {
          expect(ready.dependsOn.every((id) => isSettled(cards[id.slice(1)]))).toBe(true);
          ready.worker = 'busy';
        }
        const busy = cards.filter(({ worker }) => worker);
        expect(busy.length).toBeLessThanOrEqual(workers);
        Object.assign(busy[luck % busy.length], { worker: undefined, isDone: true });
      }
      expect(cards.every(isSettled)).toBe(true);
    });
    fc.assert(property, SEEDED);
  });

  test('a task that names a contested file waits while others work', () => {
    const cards = [card('a', { worker: 'busy' }), card('b', { text: 'Edit cart.js' }), card('c')];
    const ready = (contested) => readyTasks({ cards, job: { workers: 2 } }, contested).map(({ id }) => id);
    expect([ready([]), ready(['cart.js'])]).toEqual([['b'], ['c']]);
  });
});

test("no text can leave its quotation in a prompt's frame", () => {
  const text = fc
    .array(fc.constantFrom('\n', '\r', '\u2028', '## The check', '| ', 'x'))
    .map((parts) => `x${parts.join('')}`);
  const frameOf = (spec) =>
    codingPrompt('worker', { check: 'true', spec }, [{ heading: 'The task', text: spec }], String)
      .split(/[\n\r\u2028]/)
      .filter((line) => !line.startsWith('|'));
  fc.assert(
    fc.property(text, (spec) => void expect(frameOf(spec)).toEqual(frameOf('x'))),
    SEEDED,
  );
});

test('what is done, or judged, is so only for the words that it had', () => {
  const task = { id: 'US-1', title: 'Add a cart', text: '', dependsOn: [] };
  const opened = (more, spec) => ({
    type: 'board.opened',
    job: { spec, workers: 1 },
    tasks: [{ ...task, ...more }],
    base: 'a',
    head: 'b',
  });
  const stageAfter = (more, spec = 'A shop') => {
    const boards = new Map();
    const state = { get: (_, id) => boards.get(id), set: (_, id, board) => boards.set(id, board) };
    const reached = ['judged', 'delivered'].map((milestone) => ({ type: 'board.reached', milestone, head: 'b' }));
    const landed = { type: 'board.landed', task: 'US-1', commit: 'b' };
    for (const event of [opened({}, 'A shop'), landed, ...reached, opened(more, spec)])
      applyToBoard(state, { event: { ...event, board: 'x' } });
    return stageOf(boards.get('x'), { judge: true }, []);
  };
  expect([stageAfter({}), stageAfter({ title: 'Add carts', isDone: true })]).toEqual(['finished', 'finished']);
  expect([stageAfter({ title: 'Add a login' }), stageAfter({ text: 'With tax' })]).toEqual(['dispatch', 'dispatch']);
  expect(stageAfter({}, 'A shop with a login')).toBe('judge');
});

test('a backlog that is finished is not told as one that was given up', async () => {
  const task = (stage) => ({ kind: 'backlog', stage, has: {} });
  const [last, ...remaining] = await codingReasoner.plan({ task: task('wait') });
  const situation = { task: task('finished'), history: [{ observation: { ok: true } }] };
  expect([remaining, (await codingReasoner.reflect(situation, last, remaining)).proposal]).toEqual([[], 'continue']);
});
