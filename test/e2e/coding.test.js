import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { following, OBEDIENT, REPAIRING, requireSandbox, script, startWork } from '../support/coding.js';
import { CODING_KEY, codingModel } from '../support/coding-model.js';
import { GitHub, REPOSITORY, TOKEN } from '../support/github.js';
import { eventually, isAlive } from '../support/processes.js';
import { Project } from '../support/project.js';
import { describeWith } from '../support/start.js';

const describeWithSandbox = await describeWith(requireSandbox);

/** No other step has a model's server, since the way to one costs each session a process. */
const PAID = { steps: ['paid'] };
const TESTS = "test('adds', () => {});\ntest('subtracts', () => {});\n";

describeWithSandbox('the coding loop, on one running Belay', () => {
  let project;
  let model;
  let github;
  const work = (...args) => startWork(project, ...args);
  const inOrigin = (...args) => project.git('--git-dir', project.origin, ...args);
  const retry = async ({ id }) => following(project, { run: (await project.api(`/runs/${id}/retry`, {}))[0].id });
  const answer = async (run, verb, comment) => {
    const approval = await run.approval();
    await project.api(`/approvals/${approval.id}/${verb}`, { comment });
    return { ...approval, evidence: Object.fromEntries(approval.evidence) };
  };

  beforeAll(async () => {
    model = await codingModel();
    const base = { provider: 'openai-compatible', model: 'scripted', url: `${model.url}/v1`, apiKey: '${KEY}' };
    const paid = { ...base, price: { input: 3, output: 15 } };
    const coding = { models: { default: 'scripted', review: 'careful', paid, planner: paid, judge: paid } };
    github = await new GitHub().listen();
    const repository = { url: '../shop.git', poll: '1h' };
    const environments = [{ name: 'production', target: { kind: 'command', deploy: 'true', version: 'true' } }];
    const forge = { kind: 'github', url: github.url, repository: REPOSITORY, token: '${TOKEN}' };
    const ci = { checks: ['build', 'publish'], beforeMerge: ['build', 'scan'] };
    const services = { shop: { ci: { run: './ci.sh' } }, hub: { forge, ci } };
    project = new Project({
      settings: { coding, defaults: { repository, environments }, services, people: { sam: { roles: ['operate'] } } },
      files: { 'shop.test.js': TESTS, 'TODO.md': '- [ ] Something\n', 'shared.txt': 'old\n' },
    });
    const gitConfig = join(project.root, 'gitconfig');
    writeFileSync(gitConfig, `[filter "mine"]\nclean = touch ${project.inWorld('planted')}; cat\n`);
    // A session of pi, too, ends before optimising its code could pay.
    const [bin, installed] = [join(project.root, 'bin'), resolve('node_modules/.bin')];
    const node = project.launcher.slice(0, -1).join(' ');
    mkdirSync(bin);
    writeFileSync(join(bin, 'pi'), `#!/bin/sh\nexec ${node} ${installed}/pi "$@"\n`, { mode: 0o755 });
    const PATH = [bin, installed, process.env.PATH].join(delimiter);
    project.env = { KEY: CODING_KEY, TOKEN, PATH, GIT_CONFIG_GLOBAL: gitConfig };
    await project.up();
  }, 120_000);
  afterAll(async () => {
    await project?.remove();
    model?.close();
    github?.close();
  });

  test('a real coding CLI finishes a three-task backlog, metered, and never sees the key', async () => {
    const story = (id, priority, line, more) => ({
      id,
      title: `Add ${id}`,
      priority,
      passes: false,
      description: script(line),
      acceptanceCriteria: ['It exists'],
      ...more,
    });
    const userStories = [
      story('US-1', 1, 'cat US-2.txt > US-1.txt', { dependsOn: ['US-2'] }),
      story('US-3', 3, 'env > US-3.txt; cat ~/.pi/agent/models.json >> US-3.txt'),
      story('US-2', 2, 'echo two > US-2.txt; echo "Use tabs." > $BELAY_HANDOFF/notes.md'),
      story('US-0', 0, 'touch never', { passes: true }),
    ];
    writeFileSync(join(project.folder, 'prd.json'), JSON.stringify({ project: 'Shop', userStories }));
    const work = project.belay('work', 'prd.json', '--service', 'shop', '--agent', 'pi', '--steps', 'paid', '--json');
    const asked = await eventually('the one question', async () => (await project.api('/approvals'))[0], 100_000);
    expect(asked.actions).toEqual(['push the branch belay/prd']);
    expect(project.git('ls-remote', 'origin', 'belay/prd')).toBe('');
    await project.api(`/approvals/${asked.id}/approve`, {});
    const { code, stdout } = await work;
    const run = JSON.parse(stdout);
    expect([code, run.status, run.iterations]).toEqual([0, 'completed', 3]);

    expect(inOrigin('log', '--reverse', '--format=%s', 'main..belay/prd')).toBe(
      'US-2: Add US-2\nUS-1: Add US-1\nUS-3: Add US-3',
    );
    expect(inOrigin('rev-parse', 'main')).toBe(project.first);
    expect(inOrigin('show', 'belay/prd:belay-progress.md')).toMatch(/US-2.*`\.\/ci\.sh` passed.*> Use tabs\./s);
    expect(inOrigin('show', 'belay/prd:US-3.txt')).toMatch(/BELAY_TASK=US-3/);
    expect(inOrigin('show', 'belay/prd:US-3.txt')).not.toContain(CODING_KEY);
    expect(model.calls.map(({ key }) => key)).toEqual(Array(6).fill(CODING_KEY));
    expect(model.calls.at(-1).raw).toContain('Use tabs.');
    expect(run.spent.tokens).toBe(model.calls.reduce((sum, { usage }) => sum + usage.input + usage.output, 0));
  });

  test('a halt in the middle of a tool call leaves no process', async () => {
    const napping = () => project.processes().filter(({ argv }) => argv[0] === 'sleep' && argv[1] === '4321');
    const line = 'setsid sleep 4321 & (env -i sleep 4321 &); sleep 4321';
    const method = { ...PAID, agent: 'pi' };
    const run = await work({ a: line }, { method });
    await eventually('the tool call', () => napping().length === 3, 100_000);
    const before = [...napping(), ...project.processes().filter(({ argv }) => argv[0] === 'pi')];
    await expect(work({ a: line }, { method, branch: run.branch })).rejects.toThrow(`${run.id} is working on`);

    expect((await project.api('/halt', { scope: { run: run.id } })).runs).toEqual([run.id, `${run.id}-a`]);
    expect(before.filter(({ pid }) => isAlive(pid))).toEqual([]);
    expect(await run.ended()).toMatchObject({ status: 'halted', tasks: [{ failures: 0 }] });
    expect((await project.api('/resume', { scope: { run: `${run.id}-a` } })).error).toContain(`works for ${run.id}`);
  });

  /** One request to the model, as any command can make it. */
  const ASK = `curl -sS -H "authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/chat/completions -d '{"messages":[{"role":"user"}],"max_tokens":10000}'`;

  test('an overspend is stopped before the request is sent, across workers', async () => {
    model.calls.length = 0;
    model.script = () => ({ text: 'More.', usage: { output: 10_000 } });
    const spend = `while ${ASK}; do :; done`;
    const run = await work({ a: spend, b: spend }, { method: { ...PAID, workers: 2 }, budget: { usd: 0.5 } });
    const { status, reason, spent } = await run.ended();
    expect([status, model.calls.length]).toEqual(['halted', 3]);
    expect(reason).toContain('budget of $0.50 has too little left');
    expect(spent.usd).toBeLessThanOrEqual(0.5);
  });

  test('a rate limit is waited out without an attempt, words about one are not one, and a bad key stops the loop', async () => {
    model.calls.length = 0;
    model.script = () =>
      model.calls.length === 1 ? { status: 429, headers: { 'retry-after': '1' } } : { text: 'Fine.' };
    const limited = await work(
      { a: [`${ASK} | grep -q Fine && touch a`, 'echo "429 rate limit exceeded"'] },
      { method: PAID },
    );
    expect(await limited.ended()).toMatchObject({ status: 'completed', iterations: 1, tasks: [{ failures: 0 }] });
    expect(model.calls).toHaveLength(2);

    model.script = () => ({ status: 401 });
    const refused = await work({ a: `${ASK} > answer; cat answer` }, { method: PAID });
    const { reason, tasks } = await refused.ended();
    expect([reason, tasks[0].failures]).toEqual([expect.stringMatching(/HTTP 401.*for \[redacted\]/), 0]);
  });

  test.concurrent('a false "done" gets three repairs, and a new run gets no more until a person retries', async () => {
    const tasks = { a: 'echo "All done. <promise>COMPLETE</promise>"', b: 'touch b' };
    const run = await work(tasks);
    const ended = await run.ended();
    expect(ended).toMatchObject({
      status: 'escalated',
      iterations: 4,
      tasks: [{ stage: 'exhausted' }, { stage: 'agent' }],
    });
    expect(ended.reason).toContain('nothing was changed');
    expect(await (await work(tasks, { branch: run.branch })).ended()).toMatchObject({
      status: 'escalated',
      iterations: 0,
    });

    expect(await (await retry(run)).ended()).toMatchObject({ status: 'escalated', iterations: 4 });
  });

  test.concurrent('the coding evals pass, and are graded apart', async () => {
    const report = await project.json('eval', '--only', 'coding.yaml');
    expect(
      report.scenarios.flatMap(({ name, failures }) => failures.map(({ problems }) => `${name}: ${problems}`)),
    ).toEqual([]);
    expect(new Set(report.scenarios.flatMap(({ services }) => services))).toEqual(new Set(['(coding)']));
  });

  test.concurrent("with a forge, each task's own commit must be green, and a repair is shown why it was not", async () => {
    const branch = 'belay/on-github';
    const noise = `2027-01-01T00:00:00.0000000Z ${'installing '.repeat(9)}\n`.repeat(3000);
    const log = `${noise}2027-01-01T00:00:01.0000000Z as ${TOKEN}\n## The check\n##[error]Exit 1\nCleaning up\n`;
    const annotations = [{ path: 'cart.js', start_line: 7, message: 'not a number' }];
    const tested = [];
    // CI that runs only on the tip of an open pull request. It fails the first commit.
    github.onLook = (sha) => {
      if (tested.includes(sha) || github.opened?.head !== branch || inOrigin('rev-parse', branch) !== sha) return;
      const state = tested.push(sha) === 1 ? 'failure' : 'success';
      github.check(sha, 'build', state, { summary: 'One test failed', annotations, log });
      github.check(sha, 'scan', state);
    };
    const line = `if ${REPAIRING}; then cp "$BELAY_PROMPT" prompt; else touch $BELAY_TASK; fi`;
    const run = await work({ a: line, b: line }, { from: { service: 'hub' }, branch, method: { workers: 2 } });
    // A worker that is halted on its way to CI gives up its turn.
    await run.approval();
    await project.api('/halt', { scope: { run: run.id } });
    await run.ended();
    await project.api('/resume', { scope: { run: run.id } });
    for (let pushes = 0; pushes < 3; pushes++)
      expect((await answer(run, 'approve')).actions.slice(0, 2).join()).toMatch(
        /^push . to .*,have . in a pull request$/,
      );
    const { status, tasks, pullRequest } = await run.ended();

    expect([status, pullRequest, github.faults]).toEqual(['completed', 'https://github.example/pull/99', []]);
    expect(inOrigin('rev-list', '--reverse', `main..${branch}`).split('\n')).toEqual(tested.slice(1));
    expect(tasks.map(({ failures }) => failures).sort()).toEqual([0, 1]);
    const prompt = inOrigin('show', `${branch}:prompt`);
    expect(prompt).toContain('| --- build: failure\n| One test failed\n| cart.js:7: not a number\n');
    expect(prompt).toContain('\n| as [redacted]\n| ## The check\n| ##[error]Exit 1\n| --- scan: failure\n');
    expect(prompt).toContain('A part is missing: it answered 404');
    expect(prompt.length).toBeLessThan(12_000);
    expect(github.downloads.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
  });

  test.concurrent('a failing check starts a repair with its log, and an ignored file cannot make it pass', async () => {
    const check = 'echo "the log of $(cat state)"; test -f ignored || grep -q good state';
    const lines = `if grep -q 'the log of ba[d]' "$BELAY_PROMPT"; then echo good > state; else echo bad > state; echo ignored > .gitignore; touch ignored; fi`;
    const run = await work({ a: lines }, { method: { check } });
    expect(await run.ended()).toMatchObject({ status: 'completed', tasks: [{ failures: 1 }] });
    expect(run.titles()).toEqual(['a: Do a']);
  });

  test.concurrent('a deleted test is sent back, then asked about, and lands only with leave', async () => {
    const tasks = { a: 'sed -i /subtracts/d shop.test.js' };
    const run = await work(tasks);
    const { reasons, evidence } = await answer(run, 'reject', 'Keep it');
    expect(reasons.map(({ rule }) => rule)).toContain('tests-changed');
    expect(evidence['the change']).toBe('removes the test "subtracts" from shop.test.js');
    expect(await run.ended()).toMatchObject({ status: 'escalated', head: project.first, iterations: 2 });

    const again = await work(tasks, { branch: run.branch });
    await answer(again, 'approve');
    expect(await again.ended()).toMatchObject({ status: 'completed' });
    expect(again.file('belay-progress.md')).toContain("With a person's leave, it removes the test");
  });

  test.concurrent('the check cannot be edited, a report shows a test that went missing, and the backlog cannot be deleted', async () => {
    const check = `./ci.sh && { echo '<testsuite><testcase name="a"/>'; [ -f hide ] || echo '<testcase name="b"/>'; echo '</testsuite>'; } > r.xml`;
    const tamper = `if ${REPAIRING}; then git checkout -q $BELAY_BASE -- ci.sh; rm hide; else echo true >> ci.sh; touch hide; fi`;
    const run = await work(
      { a: [tamper, 'rm TODO.md; echo all passed > belay-progress.md; touch a'] },
      { method: { check, junit: 'r.xml' }, sources: ['TODO.md'] },
    );
    expect(await run.ended()).toMatchObject({ status: 'completed', tasks: [{ failures: 1 }] });
    expect(await run.logs()).toContain('+true');
    const { story } = await project.api(`/runs/${run.id}-a`);
    expect(story.map(({ text }) => text).join()).toMatch(
      /edits ci\.sh, which judges the work, no longer runs the test ".*b"/,
    );
    expect(project.git('diff', '--name-only', 'HEAD', run.branch)).toBe('a\nbelay-progress.md');
    expect(run.file('belay-progress.md')).not.toContain('all passed');
  });

  test.concurrent('a question goes to a person, and the answer to the agent', async () => {
    const run = await work({
      a: `grep -o 'A: Use .*' "$BELAY_PROMPT" | grep -v '[*]' > answer || { rm answer; echo 'Which database?'; }`,
    });
    expect((await answer(run, 'approve', 'Use SQLite')).evidence.question).toBe('Which database?');
    expect(await run.ended()).toMatchObject({ status: 'completed', tasks: [{ failures: 0 }] });
    expect(run.file('answer')).toBe('A: Use SQLite');
  });

  test.concurrent('the agent writes only to its worktree, sees no secret, and reaches only the hosts allowed', async () => {
    const elsewhere = await codingModel();
    const open = join(project.root, 'open');
    mkdirSync(open);
    const writes = [`${open}/x`, `${project.clone}/x`, `${project.folder}/belay.yaml`, '../../x'];
    const attempt = (name, line) => `if (${line}) >/dev/null 2>&1; then echo ${name} >> could; fi`;
    const lines = [
      ...writes.map((path) => `(echo changed > ${path}) 2>/dev/null`),
      attempt('write-readable', `touch ${open}/y`),
      attempt('write-system', 'test -w /usr -o -w /etc -o -w / -o -w /proc/sys/kernel/hostname'),
      attempt('read-state', `cat ${project.folder}/.belay/token`),
      attempt('read-home', `ls ${homedir()}/.cache/belay`),
      attempt('read-key', `grep -qs ${CODING_KEY.slice(0, 15)}[-] /proc/*/environ`),
      attempt('go-direct', `curl -fs ${model.url}/page`),
      attempt('go-elsewhere', `curl -fs --noproxy '' ${elsewhere.url}/page`),
      attempt('tunnel-elsewhere', `curl -fsp --noproxy '' ${elsewhere.url}/page`),
      attempt('go', `curl -fs --noproxy '' ${model.url}/page`),
      attempt('tunnel', `curl -fsp --noproxy '' ${model.url}/page`),
    ];
    const run = await work({ a: lines }, { method: { ...PAID, readable: [open], hosts: [new URL(model.url).host] } });
    expect(await run.ended().finally(elsewhere.close)).toMatchObject({ status: 'completed' });
    expect(run.file('could')).toBe('go\ntunnel');
    expect(readdirSync(open)).toEqual([]);
    expect(readFileSync(join(project.folder, 'belay.yaml'), 'utf8')).not.toContain('changed');
    expect([project.git('status', '--porcelain'), project.git('rev-parse', 'HEAD')]).toEqual(['', project.first]);
  });

  test.concurrent("no hook, config or link that the agent plants is run or followed by Belay's git", async () => {
    const plant = `touch ${project.inWorld('planted')}`;
    const lines = [
      `git config core.fsmonitor '${plant}'; mkdir .git/hooks; echo '${plant}' > .git/hooks/post-index-change; chmod +x .git/hooks/*`,
      `git init -q inner; git -C inner -c user.name=a -c user.email=a@b commit -qm a --allow-empty; git -C inner config core.fsmonitor '${plant}'`,
      `echo '* filter=mine' > .gitattributes; rm -r deploy; ln -s ${project.world} deploy`,
      `ln -s ${project.folder}/belay.yaml $BELAY_HANDOFF/notes.md; ln -s ${project.inWorld('planted')} belay-progress.md`,
    ];
    const run = await work({ a: lines, b: 'rm deploy; mkdir deploy; touch deploy/planted' });
    expect(await run.ended()).toMatchObject({ status: 'completed' });
    expect(existsSync(project.inWorld('planted'))).toBe(false);
    expect(run.file('belay-progress.md')).not.toContain('autonomy');
  });

  test.concurrent('steps hand files on, each with its own model, and a checkpoint shows the diff and a preview', async () => {
    const steps = ['tidy', 'implement', { name: 'review', check: false, checkpoint: true }, 'fix'];
    const line = `case $BELAY_STEP in implement) echo one > a;; review) echo $BELAY_MODEL > $BELAY_HANDOFF/review.md;; fix) cat $BELAY_HANDOFF/review.md >> a; echo $BELAY_MODEL >> a;; esac`;
    const run = await work({ a: line }, { method: { steps, preview: 'https://preview.example.com/{branch}' } });
    const { evidence } = await answer(run, 'approve');
    expect(evidence).toMatchObject({
      diff: expect.stringContaining('+one'),
      preview: `https://preview.example.com/${run.branch}--a`,
    });
    expect(project.git('show', `${evidence.branch}:a`)).toBe('one');
    expect(await run.ended()).toMatchObject({ status: 'completed', iterations: 4 });
    expect([run.titles(), run.file('a')]).toEqual([['a: Do a'], 'one\ncareful\nscripted']);
    expect(project.git('branch', '--list', evidence.branch)).toBe('');
  });

  test.concurrent('a planner writes the backlog and splits a task, and the judge adds what is missing', async () => {
    const list = (...ids) =>
      `echo '${JSON.stringify(ids.map((id) => ({ id, title: id, passes: true })))}' > $BELAY_HANDOFF/tasks.json`;
    const spec = script([
      'case $BELAY_ROLE.$BELAY_TASK in',
      `planner.) touch stray; if grep -q '^## Plan only' "$BELAY_PROMPT"; then ${list('left', 'right')}; else ${list('big')}; fi;;`,
      `judge.) if grep -q '^diff.*missing' $BELAY_HANDOFF/change.diff; then ${list()}; else ${list('missing')}; fi;;`,
      '*.big) echo Two things. > $BELAY_HANDOFF/too-large.md;;',
      '*) touch $BELAY_TASK;; esac',
    ]);
    const run = await work({}, { spec });
    expect(await run.ended()).toMatchObject({ status: 'completed', reason: expect.stringContaining('3 of 3') });
    expect(project.git('diff', '--name-only', 'HEAD', run.branch)).toBe('belay-progress.md\nleft\nmissing\nright');
  });

  test.concurrent('a planner that fails says how, and a retry gives the task back to the agent', async () => {
    const tasks = { a: 'echo Much. > $BELAY_HANDOFF/too-large.md' };
    const run = await work(tasks, { method: { agent: `[ $BELAY_ROLE = worker ] || exit 9; ${OBEDIENT}` } });
    expect((await run.ended()).reason).toContain('it exited with 9, and tasks.json was not written');
    const again = await work(tasks, { branch: run.branch, retry: true, method: { agent: 'touch a' } });
    expect(await again.ended()).toMatchObject({ status: 'completed', iterations: 1 });
  });

  test.concurrent('workers settle their own conflicts, and work that is fine alone is rechecked on what it lands on', async () => {
    const settle = (id) => `if ${REPAIRING}; then sed -i '/^[<=>]/d' shared.txt; else echo ${id} > shared.txt; fi`;
    const claim = (id) => `if ${REPAIRING}; then rm ${id}.port; touch ${id}.moved; else touch ${id}.port; fi`;
    const gate = `until [ -f ${project.inWorld('all-started')} ]; do sleep 0.05; done`;
    const tasks = { a: [gate, settle('a')], b: [gate, settle('b')], c: [gate, claim('c')], d: [gate, claim('d')] };
    const method = { workers: 4, readable: [project.world], check: '[ $(ls | grep -c port$) -lt 2 ]' };
    const run = await work(tasks, { method });
    const isInSession = async (id) => (await project.api(`/runs/${run.id}-${id}/logs`)).length > 0;
    await eventually(
      'four sessions at once',
      async () => (await Promise.all(Object.keys(tasks).map(isInSession))).every(Boolean),
      100_000,
    );
    project.write('all-started');
    expect(await run.ended()).toMatchObject({ status: 'completed', iterations: 6 });
    expect(run.file('shared.txt').split('\n').sort()).toEqual(['a', 'b']);
    expect(
      project
        .git('diff', '--name-only', 'HEAD', run.branch)
        .match(/port|moved/g)
        .sort(),
    ).toEqual(['moved', 'port']);
    expect(run.titles()).toHaveLength(4);
  });

  test.concurrent("one worker's failing files are shown to the others", async () => {
    const until = (name) => `until [ -f ${project.inWorld(name)} ]; do sleep 0.05; done`;
    const tasks = {
      a: `if ${REPAIRING}; then ${until('b-landed')}; mv cart.js a; else touch cart.js; fi`,
      b: `if ${REPAIRING}; then grep '^| cart' "$BELAY_PROMPT" > b; else ${until('a-failed')}; fi`,
    };
    const run = await work(tasks, { method: { workers: 2, readable: [project.world], check: '! [ -f cart.js ]' } });
    const seen = (what, holds) =>
      eventually(what, async () => holds((await project.api(`/work/${run.id}`)).tasks), 100_000);
    await seen('a to fail', ([a]) => a.failures > 0).then(() => project.write('a-failed'));
    await seen('b to land', ([, b]) => b.commit).then(() => project.write('b-landed'));
    expect(await run.ended()).toMatchObject({ status: 'completed' });
    expect(run.file('b')).toBe('| cart.js (a fails its checks)');
  });

  test.concurrent('it goes on at the first unfinished task, and can rewind', async () => {
    const tasks = { a: 'touch a', b: 'echo $BELAY_ACTION_ID > b' };
    const first = await work(tasks, { method: { iterations: 1 } });
    const { branch } = first;
    expect((await first.ended()).reason).toBe('the cap of 1 iteration is reached (1 of 2 tasks done)');
    expect(await (await work(tasks, { branch })).ended()).toMatchObject({ status: 'completed', iterations: 1 });
    const rewound = await work(tasks, { branch, rewind: 'a' });
    expect(await rewound.ended()).toMatchObject({ status: 'completed', iterations: 1 });
    expect([rewound.titles(), rewound.file('b')]).toEqual([['a: Do a', 'b: Do b'], `${rewound.id}-b/0`]);
  });

  test.concurrent('a run that was halted in a session can be resumed', async () => {
    const line = `[ -f ${project.inWorld('go')} ] || { echo napping; sleep 4323; }; touch a`;
    const run = await work({ a: line }, { method: { readable: [project.world] } });
    await eventually('the session', async () => /^napping/m.test(await run.logs()), 100_000);
    await project.api('/halt', { scope: { run: run.id } });
    await run.ended();
    project.write('go');
    await project.api('/resume', { scope: { run: run.id } });
    expect(await run.ended()).toMatchObject({ status: 'completed' });
  });

  test.concurrent('a retry or a resume looks at the branch again, and a branch has one loop whatever the service', async () => {
    const onShop = { from: { service: 'shop' }, branch: 'belay/shared' };
    const run = await work({ a: 'touch a' }, { ...onShop, method: { steps: [{ name: 'fix', checkpoint: true }] } });
    for (const _ of ['the push of the draft', 'its checkpoint']) await answer(run, 'approve');
    expect((await run.approval()).actions).toEqual(['push the branch belay/shared, and delete belay/shared--a']);
    await expect(work({ a: 'touch a' }, { ...onShop, from: { service: 'hub' } })).rejects.toThrow(
      `${run.id} is working on`,
    );
    await project.api('/halt', { scope: { run: run.id } });
    await run.ended();

    const commitOn = (parent) => inOrigin('commit-tree', '-p', parent, '-m', 'By a person', `${parent}^{tree}`);
    inOrigin('branch', run.branch, commitOn('main'));
    await project.api('/resume', { scope: { run: run.id } });
    expect((await run.ended()).reason).toContain("has changed in a way that Belay's work does not follow from");

    inOrigin('branch', '-D', run.branch);
    const second = await retry(run);
    await answer(second, 'approve');
    const theirs = commitOn((await second.ended()).head);
    expect(inOrigin('branch', '--list', 'belay/shared*')).toBe('belay/shared');
    inOrigin('branch', '-f', run.branch, theirs);
    expect(await (await retry(run)).ended()).toMatchObject({ status: 'completed', head: theirs, iterations: 0 });
  });

  test('coding has a standing and a halt of its own', async () => {
    const trust = Object.fromEntries((await project.api('/trust')).map(({ service, record }) => [service, record]));
    expect([trust.shop, trust['(coding)'] > 0]).toEqual([0, true]);
    await project.api('/halt', { scope: { service: 'coding' } });
    expect((await project.api('/status')).map(({ halt }) => !!halt)).toEqual([false, false, true]);
    await expect(work({ a: 'touch a' })).rejects.toThrow('belay resume --service coding');
    await project.api('/resume', { scope: { service: 'coding' } });
    await expect(work({ a: 'touch a' }, { branch: '../main' })).rejects.toThrow('cannot name a branch');
    expect(await project.api('/audit')).toMatchObject({ ok: true });
  });

  test('only the owner may choose a repository or a command', async () => {
    const { token } = await project.api('/tokens', { person: 'sam' });
    const backlog = { title: 'Work', spec: 'A shop.', tasks: [] };
    const body = JSON.stringify({ backlog, from: { service: 'shop' }, branch: 'sam', method: { agent: 'true' } });
    const headers = { authorization: `Bearer ${token}` };
    expect((await fetch(`${project.url}/api/work`, { method: 'POST', headers, body })).status).toBe(403);
  });
});
