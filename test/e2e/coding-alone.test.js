import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { OBEDIENT, REPAIRING, requireSandbox } from '../support/coding.js';
import { descendantsOf, eventually, isAlive } from '../support/processes.js';
import { describeWith, scratchProject } from '../support/start.js';

const describeWithSandbox = await describeWith(requireSandbox);

describeWithSandbox('belay work, with no belay.yaml and no belay up', () => {
  test('it survives a kill with its repairs counted, takes an approval from another terminal, and leaves the working copy alone', async () => {
    const project = scratchProject();
    project.folder = project.clone;
    const nap = `[ -f ${project.inWorld('go')} ] || sleep 4322`;
    const backlog = `# Shop\n\n- [x] Old\n- [ ] A-1: Add "a" $(touch injected)\n  % if ${REPAIRING}; then ${nap}; cat ${join(project.clone, '.env')} > a; pwd > where; fi\n`;
    writeFileSync(join(project.clone, 'TODO.md'), backlog);
    writeFileSync(join(project.clone, 'ci.sh'), 'an edit that is not committed');
    writeFileSync(join(project.clone, '.env'), 'KEY=a-secret');
    const before = project.git('status', '--porcelain', '--branch', '--ignored');
    const args = ['work', 'TODO.md', '--agent', OBEDIENT, '--check', './ci.sh', '--readable', project.world];
    args.push('--checkpoint', 'implement', '--readable', project.clone);

    const [node, ...belay] = project.launcher;
    const first = spawn(node, [...belay, ...args], { cwd: project.clone, stdio: 'ignore' });
    onTestFinished(() => first.kill('SIGKILL'));
    await eventually('the repair', () => descendantsOf(first.pid).some(({ argv }) => argv[1] === '4322'), 100_000);
    const started = descendantsOf(first.pid);
    first.kill('SIGKILL');
    await once(first, 'exit');
    await eventually('its processes to go', () => !started.some(({ pid }) => isAlive(pid)));

    project.write('go');
    const second = execa(node, [...belay, ...args, '--json'], { cwd: project.clone, reject: false });
    onTestFinished(() => second.kill('SIGKILL'));
    let told = '';
    second.stderr.on('data', (chunk) => (told += chunk));
    const server = join(project.clone, '.git/belay/.belay/server.json');
    await eventually('the checkpoint', () => told.includes('checkpoint'), 100_000);
    const [{ id }] = await project.json('approvals');
    expect((await project.belay('approve', id)).code).toBe(0);
    const { exitCode: code, stdout, stderr } = await second;

    expect(code, stderr).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      status: 'completed',
      tasks: [{ id: 'old' }, { id: 'A-1', failures: 1 }],
    });
    expect(project.git('log', '--format=%s', 'HEAD..belay/todo')).toBe('A-1: Add "a" $(touch injected)');
    expect(project.git('diff', '--name-only', 'HEAD', 'belay/todo')).toBe('a\nbelay-progress.md\nwhere');
    expect(project.git('status', '--porcelain', '--branch', '--ignored')).toBe(before);
    expect(project.git('show', 'belay/todo:a')).toBe('');
    const checkout = project.git('show', 'belay/todo:where');
    expect(checkout.split('/')).not.toContain('.git');
    expect(existsSync(checkout)).toBe(false);
    expect(existsSync(server)).toBe(false);
  });
});
