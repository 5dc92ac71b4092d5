// Sessions, checks and git as a coding run uses them, in the real sandbox and with no Belay around them.

import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { GitBranches } from '../../activities/coding/branches.ts';
import { GitDrafts } from '../../activities/coding/drafts.ts';
import { BELAY_IDENTITY } from '../../activities/git/branch.ts';
import { Mirror } from '../../activities/git/mirror.ts';
import { openSandbox } from '../../activities/process/sandbox.ts';
import { NO_WORK } from '../../domain/board.ts';
import { Method } from '../../domain/config-coding.ts';
import { looking } from '../../domain/context.ts';
import { parseConfig } from '../../domain/parse-config.ts';
import { pruneCoding } from '../../main/coding-pruning.ts';
import { checkCoding } from '../../main/coding-settings.ts';
import { Credentials } from '../../main/credentials.ts';
import { openWorkshop } from '../../main/workshops.ts';
import { placeOf, refuseIfNested, rewoundTo } from '../../supervisor/kinds/coding/branch.ts';
import { moveBranch } from '../../supervisor/kinds/coding/delivery.ts';
import { shareDraft } from '../../supervisor/kinds/coding/people.ts';
import { requireSandbox } from '../support/coding.js';
import { Project } from '../support/project.js';
import { describeWith } from '../support/start.js';

const root = mkdtempSync(join(tmpdir(), 'belay-workshop-'));
afterAll(() => rmSync(root, { recursive: true }));

test('a machine that cannot isolate is refused unless the owner accepts it, and an unmetered agent is said to be so', () => {
  const caveats = (yaml, more) => {
    const config = parseConfig(yaml);
    const parts = {
      config,
      stateDir: root,
      credentials: new Credentials(config),
      sandbox: { isolation: { is: 'none', why: 'macOS' } },
    };
    return openWorkshop(parts, { path: root })
      .caveats({ ...Method.parse({}), agent: 'mine', ...more })
      .join();
  };
  expect(() => caveats('coding: {}')).toThrow('Accept that with --unconfined');
  expect(caveats('coding: {}', { unconfined: true })).toMatch(/not isolated.*not metered.*50 sessions/);
  expect(caveats('coding: {}\nisolation: none')).toContain('not isolated');
});

test('no commit of a person is dropped, a branch moved back is not done, and a squash is a merge', async () => {
  const cwd = mkdtempSync(join(root, 'repository-'));
  const git = (args, more) => {
    const env = { ...process.env, ...BELAY_IDENTITY, ...more };
    return execFileSync('git', args.split(' '), { cwd, env, encoding: 'utf8' }).trim();
  };
  const person = { GIT_COMMITTER_EMAIL: 'sam@example.com' };
  const commit = (branch, progress, who) => {
    git(`checkout -q -B ${branch}`);
    writeFileSync(join(cwd, 'belay-progress.md'), progress);
    git('add .');
    git('commit -qm Work', who);
    return git('rev-parse HEAD');
  };
  git('init -q');
  const base = commit('main', '', person);
  const a = commit('belay/x', '- Run: a,');
  const b = commit('belay/x', '- Run: a,\n- Run: b,');
  const theirs = commit('belay/x--c', 'By a person', person);
  const squash = commit(`main ${base}`, '- Run: a,\n- Run: b,', person);
  const mirror = new Mirror(join(cwd, '.git'), join(cwd, 'mirrors'));
  const [drafts, branches] = [new GitDrafts(mirror), new GitBranches(mirror, true)];
  await branches.fetch();
  const board = { base, head: b, reached: { delivered: b }, cards: [{ id: 'a', commit: a, work: NO_WORK }] };

  expect(await rewoundTo(drafts, board, 'a', b)).toBe('a');
  await expect(rewoundTo(drafts, board, 'a', theirs)).rejects.toThrow('would drop');
  const card = { id: 'c', work: { draft: a } };
  const facts = { board, card, job: { branch: 'belay/x' }, workshop: async () => ({ drafts, branches }) };
  await expect(shareDraft('read').perform({}, facts, {})).rejects.toThrow('Belay did not make');
  await branches.remove('belay/x--c', a);
  expect(git('rev-parse belay/x--c')).toBe(theirs);
  await expect(branches.remove('main', squash)).rejects.toThrow(/checked out|used by worktree/);
  const config = { services: new Map([['shop', { repository: { branch: 'belay/x' } }]]) };
  await expect(moveBranch({ setup: { config } }, 'belay/x', a)).rejects.toThrow('is released');
  const halted = { base, head: a, reached: { delivered: a }, cards: [{ work: { candidate: b } }] };
  expect(await placeOf(drafts, halted, { start: base, tip: b })).toMatchObject({ head: a, delivered: b });

  await expect(placeOf(drafts, board, { start: base, tip: a })).rejects.toThrow('moved back');
  expect(await placeOf(drafts, board, { start: base, tip: a, rewind: 'a' })).toMatchObject({ head: b });
  expect(await placeOf(drafts, board, { start: squash })).toEqual({ base: squash, head: squash, isNew: false });
  expect(await placeOf(drafts, board, { start: a })).toMatchObject({ isNew: true });
});

test('work can start from a shallow, detached HEAD, and a branch that git cannot move or make is named', async () => {
  const cwd = mkdtempSync(join(root, 'repository-'));
  const env = { ...process.env, ...BELAY_IDENTITY };
  const git = (args) => execFileSync('git', args.split(' '), { cwd, env, encoding: 'utf8' }).trim();
  git('init -q');
  for (const title of ['One', 'Two']) git(`commit -q --allow-empty -m ${title}`);
  const start = git('rev-parse HEAD');
  git('init -q ci');
  git(`-C ci fetch -q --depth 1 file://${cwd} HEAD`);
  git(`-C ci checkout -q ${start}`);
  const branches = new GitBranches(new Mirror(join(cwd, 'ci/.git'), join(cwd, 'mirrors')), true);
  await branches.fetch(undefined, start);
  await branches.move('belay/x', start);
  expect(git('-C ci rev-parse belay/x')).toBe(start);

  git('-C ci checkout -q belay/x');
  await expect(branches.move('belay/x', start)).rejects.toThrow('belay/x is checked out. Switch');
  for (const other of ['belay', 'belay/x/y'])
    expect(() => refuseIfNested('belay/x', ['belay/xy', other])).toThrow(`the branch ${other} exists`);
});

test('doctor finds what would keep a coding run from starting', () => {
  const says = (more) => {
    const config = parseConfig(`coding: { agent: mine, ${more} }`);
    return checkCoding({ config, credentials: new Credentials(config), sandbox: { isolation: {} } }, config.coding);
  };
  expect(says('')).toContain('not metered');
  expect(says('check: cd app && no-such-runner')).toContain('can be used');
  expect(() => says('check: no-such-runner -q')).toThrow('The check needs no-such-runner');
  for (const path of ['/no/such/folder', process.execPath])
    expect(() => says(`readable: [${path}]`)).toThrow('Correct coding.readable');
  expect(() => says('models: { judge: { provider: openai-compatible } }')).toThrow('needs the URL');
});

const describeWithSandbox = await describeWith(requireSandbox);

describeWithSandbox('a workshop', () => {
  const LOGIN = '.claude/.credentials.json';
  const TOKEN = `sk-ant-oat01-${'a1'.repeat(20)}`;
  let project;
  let workshop;
  let log = '';
  const context = (signal) => ({ ...looking(signal), log: (text) => (log += text) });
  const jobOf = (more) => ({ ...Method.parse({}), agent: 'sh', check: 'true', sources: [], ...more });
  const onSubscription = jobOf({ agent: 'claude', subscription: true });
  const session = (prompt, signal, job = jobOf()) =>
    workshop.runAgent(
      { job, roles: ['worker'], from: project.first, base: project.first, prompt, handoff: {} },
      context(signal),
    );
  const changedBy = async ({ draft }, signal) =>
    (await workshop.drafts.changes(project.first, draft, signal)).map(({ path, after }) => [path, after]);

  beforeAll(async () => {
    project = new Project();
    const [home, bin] = ['home', 'bin'].map((name) => join(project.root, name));
    for (const folder of [join(home, '.claude'), bin]) mkdirSync(folder, { recursive: true });
    writeFileSync(join(home, LOGIN), JSON.stringify({ claudeAiOauth: { accessToken: TOKEN } }));
    // It runs its prompt, and answers as the real one does.
    writeFileSync(join(bin, 'claude'), `#!/bin/sh\nprintf '{"type":"result","result":"%s"}\\n' "$(sh)"\n`, {
      mode: 0o755,
    });
    vi.stubEnv('HOME', home);
    vi.stubEnv('PATH', `${bin}${delimiter}${process.env.PATH}`);
    vi.stubEnv('CLAUDE_CODE_OAUTH_TOKEN', undefined);
    const config = parseConfig('coding: {}');
    const sandbox = await openSandbox({ hidden: [], readOnly: [] });
    const parts = { config, sandbox, stateDir: project.folder, credentials: new Credentials(config) };
    workshop = openWorkshop(parts, { path: join(project.clone, '.git') });
    await workshop.branches.fetch();
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await project?.remove();
  });

  test('on a subscription the CLI gets a copy of its login and no key, and Belay says what bounds it', async ({
    signal,
  }) => {
    expect(workshop.caveats(onSubscription).join()).toMatch(/not metered.*copy of your login/);
    const line = `echo "$ANTHROPIC_API_KEY$ANTHROPIC_BASE_URL" > a; cut -d '"' -f 6 ~/${LOGIN}; : > ~/${LOGIN}`;
    const end = await session(line, signal, onSubscription);
    expect([end.ending, end.words, await changedBy(end, signal)]).toEqual(['finished', '[redacted]', [['a', '\n']]]);
    expect(readFileSync(join(process.env.HOME, LOGIN), 'utf8')).toContain(TOKEN);
    expect(log).not.toContain(TOKEN);
  });

  test.for([
    ['as it is', `cp ~/${LOGIN} a`],
    ['in a binary file', `{ head -c 9 /dev/zero; cat ~/${LOGIN}; } > a`],
    ['as the name of a file', `touch $(cut -d '"' -f 6 ~/${LOGIN})`],
    ['once renewed', `sed -i s/a1/b2/g ~/${LOGIN}; cp ~/${LOGIN} a`],
  ])('a draft that holds the login %s is thrown away', async ([, line], { signal }) => {
    const end = await session(line, signal, onSubscription);
    expect(end).toMatchObject({ ending: 'failed', says: expect.stringContaining('its login'), draft: project.first });
  });

  test('pruning keeps the drafts that a task needs or that are fresh, and no mirror whose repository is gone', async ({
    signal,
  }) => {
    const [needed, stale] = [await session('touch needed', signal), await session('touch stale', signal)];
    const folder = join(project.folder, 'coding');
    const orphan = join(folder, 'repos/gone.git');
    mkdirSync(orphan);
    for (const path of readdirSync(join(folder, 'repos'), { recursive: true }))
      utimesSync(join(folder, 'repos', path), 0, 1);
    const fresh = await session('touch fresh', signal);
    const boardAt = (path) => ({ job: { origin: { path } }, reached: {}, cards: [{ work: { draft: needed.draft } }] });
    const ledger = { all: () => [boardAt(project.clone), boardAt('/no/such/repository')], get() {} };
    await pruneCoding(folder, { config: parseConfig('coding: {}'), ledger, workshopAt: () => workshop }, signal);

    const isThere = ({ draft }) => workshop.drafts.isAncestor(project.first, draft);
    expect(await Promise.all([needed, stale, fresh].map(isThere))).toEqual([true, false, true]);
    expect(existsSync(orphan)).toBe(false);
  });

  test('an agent can commit, and has the toolchains below the home, be they behind a link', async ({ signal }) => {
    const { HOME, PATH } = process.env;
    const files = [
      '.pyenv/libexec/pyenv',
      '.pyenv/version',
      'sdk/go.env',
      'sdk/bin/go',
      '.rustup/settings.toml',
      'private',
    ];
    for (const file of files) {
      mkdirSync(dirname(join(HOME, file)), { recursive: true });
      writeFileSync(join(HOME, file), `${file}\n`, { mode: 0o755 });
    }
    symlinkSync(join(HOME, 'sdk/bin/go'), join(project.root, 'bin/go'));
    vi.stubEnv('PATH', `${HOME}/.pyenv/shims${delimiter}${PATH}`);
    vi.stubEnv('RUSTUP_HOME', undefined);
    const read = `(cd ${HOME}; cat .pyenv/version sdk/go.env $RUSTUP_HOME/settings.toml private) > a`;
    const end = await session(`${read}; git add a; git commit -m Mine`, signal, jobOf({ check: 'go test' }));
    expect(end.ending).toBe('finished');
    expect(await changedBy(end, signal)).toEqual([['a', '.pyenv/version\nsdk/go.env\n.rustup/settings.toml\n']]);
  });

  test("what setup writes is not the agent's work, unless the agent changes it", async ({ signal }) => {
    const job = jobOf({ setup: 'echo 1 > lock; echo 1 > other; echo 1 >> ci.sh' });
    expect(await changedBy(await session('true', signal, job), signal)).toEqual([]);
    expect(await changedBy(await session('echo 2 >> lock', signal, job), signal)).toEqual([['lock', '1\n2\n']]);
  });

  test("a tool's cache is not the agent's work, though the repository does not ignore it", async ({ signal }) => {
    const end = await session('mkdir -p lib/__pycache__; touch lib/__pycache__/a.pyc .coverage lib/a.py', signal);
    expect(await changedBy(end, signal)).toEqual([['lib/a.py', '']]);
  });

  test('an agent gets to mend a draft that has broken setup', async ({ signal }) => {
    const job = jobOf({ setup: 'test ! -f broken || exit 1' });
    const { draft: from } = await session('touch broken', signal, job);
    const repair = { job, roles: ['worker'], from, base: project.first, prompt: 'mv broken mended', handoff: {} };
    const end = await workshop.runAgent(repair, context(signal));
    expect([end.ending, await changedBy(end, signal)]).toEqual(['finished', [['mended', '']]]);
  });

  test('the limit on files counts new ones, and not those that are only touched', async ({ signal }) => {
    const { draft: from } = await session('seq 5000 | xargs touch', signal);
    const next = (prompt) =>
      workshop.runAgent({ job: jobOf(), roles: ['worker'], from, base: from, prompt, handoff: {} }, context(signal));
    const { draft } = await next('touch -d yesterday * a');
    expect(await workshop.drafts.paths(from, draft, signal)).toEqual(['a']);
    await expect(next('seq 5001 10001 | xargs touch')).rejects.toThrow('over 5000 new files');
  });

  test('a setup that wants a host is told which, though none is allowed', async ({ signal }) => {
    const setup = `node -e "http.get(process.env.HTTP_PROXY, { path: 'http://127.0.0.1:1/' }, () => process.exit(1))"`;
    const { says } = await session('', signal, jobOf({ setup }));
    expect(says).toContain('kept from 127.0.0.1:1. Allow that with --allow-host');
  });

  test('a CLI with no login is refused before the run starts', () => {
    vi.stubEnv('HOME', project.world);
    expect(() => workshop.caveats(onSubscription)).toThrow('has no login');
  });

  test('a pipe in the checkout stalls neither the draft, nor the next session or check', async ({ signal }) => {
    const pipes = 'mkfifo .gitignore .gitattributes deploy/.gitignore $BELAY_HANDOFF/notes.md';
    const end = await session(`${pipes}; rm ci.sh; mkfifo ci.sh; touch a; chmod 555 deploy`, signal);
    expect(await changedBy(end, signal)).toEqual([
      ['a', ''],
      ['ci.sh', undefined],
    ]);
    const job = jobOf({ check: '[ -z "$(find . -type p)" ] && mkfifo .gitattributes deploy/pipe' });
    for (const commit of [project.first, project.first, end.draft])
      expect(await workshop.check(job, commit, context(signal))).toMatchObject({ ok: true });
  });
});
