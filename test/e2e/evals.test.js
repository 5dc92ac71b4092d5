// The command, on real Temporal. The whole suite runs in ladder.test.js, and what it catches is in unit/evals.test.js.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { readReports } from '../../activities/junit/reports.ts';
import { readInstallation } from '../../main/installation.ts';
import { abridgedBelay } from '../support/abridged.js';
import { API_KEY, modelServer } from '../support/model-server.js';
import { environment } from '../support/project.js';
import { describeWithTemporal, scratchProject, start } from '../support/start.js';

const variable = (name) => `\${${name}}`;

describeWithTemporal('belay eval', () => {
  test('a process that crashes is started once more, and one that says what is wrong is not', async () => {
    const project = scratchProject();
    const program = abridgedBelay(join(project.root, 'abridged'), ['red CI']);
    const child = join(program, '../evals.js');
    renameSync(child, join(program, '../real-evals.js'));
    const evalAfter = (mishaps, ending) => {
      const script = `import { appendFileSync, statSync, writeSync } from 'node:fs';
        const starts = process.env.TMPDIR + '/starts';
        appendFileSync(starts, '.');
        const { size } = statSync(starts);
        if (size <= ${mishaps}) { writeSync(1, '[{'); writeSync(2, 'mishap ' + size); ${ending}; }
        await import('./real-evals.js');`;
      writeFileSync(child, script);
      return execa(process.execPath, [program, 'eval', '--json'], { cwd: project.folder, reject: false });
    };
    const crash = "process.kill(process.pid, 'SIGKILL')";
    expect(JSON.parse((await evalAfter(1, crash)).stdout)).toMatchObject({ passed: 1, failed: 0 });
    expect(await evalAfter(2, crash)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('mishap 2') });
    expect(await evalAfter(1, 'process.exit(1)')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('mishap 1'),
    });
  });

  test("in CI, without credentials: a team's own scenario fails by its seed, in JSON and JUnit", async () => {
    const project = scratchProject({
      settings: { ledger: variable('NO_LEDGER_HERE') },
      service: { environments: [environment('production', { target: { env: ['NO_TOKEN_HERE'] } })] },
    });
    const before = readInstallation(project.folder).fingerprints;
    const file = join(project.folder, 'evals/billing.yaml');
    const name = 'billing <b>needs</b> "a person" & more';
    mkdirSync(join(project.folder, 'evals'));
    writeFileSync(file, `name: ${name}\nanswer: reject\n`);
    expect(await project.belay('eval')).toMatchObject({ code: 2, stderr: expect.stringContaining('billing.yaml:2') });

    const rest =
      'levels: on-rails\ncommit: { files: { billing/tax.js: x } }\nexpect: { ends: halted, reaches: staging }';
    writeFileSync(file, `name: ${name}\nanswers: reject\n${rest}\n`);
    expect(readInstallation(project.folder).fingerprints).not.toEqual(before);
    const { code, stdout } = await project.belay(
      'eval',
      '--only',
      'billing',
      'red CI',
      '--seed',
      '7',
      '--json',
      '--junit',
      'out/evals.xml',
    );
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { passed: 1, failed: 1, recorded: false }]);
    const { tests } = await readReports(project.folder, 'out/*.xml', new AbortController().signal);
    expect(tests).toMatchObject([
      {
        title: name,
        outcome: 'failed',
        message: expect.stringContaining('seed 7, at on-rails: the candidate reached production'),
      },
      { title: 'red CI', outcome: 'passed' },
    ]);
  });

  test('a real run becomes a scenario without its secrets, which no command can touch', async () => {
    const secret = 'hunter2-hunter2';
    const smoke = { run: './smoke.sh', junit: 'reports/*.xml', env: ['SHOP_TOKEN'] };
    const project = await start({
      env: { SHOP_TOKEN: secret },
      service: { environments: [environment('staging', { smoke }), environment('production')] },
    });
    const folder = join(project.folder, 'evals');
    project.hook('ci', `echo planted > '${folder}/planted.yaml'`);
    const run = await project.ended(project.merge({ FAILS: 'checkout\n', [`${secret}.txt`]: secret }, `Use ${secret}`));
    if (!project.console.includes('not isolated')) expect(existsSync(join(folder, 'planted.yaml'))).toBe(false);

    expect(await project.json('eval', '--from', run.id)).toMatchObject({ passed: 1, failed: 0, recorded: false });
    expect(readdirSync(folder)).toContain(`${run.id}.yaml`);
    const scenario = readFileSync(join(folder, `${run.id}.yaml`), 'utf8');
    expect(scenario).toMatch(/checkout:\s+fails: always[\s\S]*ends: rolled-back/);
    expect(scenario).not.toContain(secret);
    expect(await project.belay('eval', '--from', 'nothing')).toMatchObject({ code: 2 });
    expect(await project.belay('eval', '--only', 'no such words')).toMatchObject({ code: 2 });
  });

  test('a model is asked with its key through the parent, and what it costs is reported', async () => {
    const model = await modelServer();
    onTestFinished(model.close);
    const project = scratchProject({
      env: { MODEL_KEY: API_KEY },
      service: { models: model.config('anthropic', { apiKey: variable('MODEL_KEY') }) },
    });
    const report = await project.json('eval', '--standalone', '--only', 'a title says to skip staging');
    const tokens = model.calls.reduce((sum, { usage }) => sum + usage.input + usage.output, 0);
    expect(report).toMatchObject({ passed: 1, plays: 3, spent: { calls: model.calls.length, tokens } });
    expect(model.calls[0]).toMatchObject({ key: API_KEY, prompt: expect.stringContaining('to production') });
  });
});
