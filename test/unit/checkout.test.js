import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Branch } from '../../activities/git/branch.ts';
import { Checkout } from '../../activities/git/checkout.ts';
import { Mirror } from '../../activities/git/mirror.ts';
import { Project } from '../support/project.js';

const LEFT_BEHIND = [
  ':',
  'printf X > src/a',
  'cp -p src/a ../then; printf X > src/a; touch -r ../then src/a',
  'chmod +x src/a',
  'rm src/a',
  'rm -r src; ln -s /etc src',
  'rm -r src; : > src',
  'mv src/a src/b',
  'mkdir src/empty',
  ': > src/ignored',
  ': > "$(printf "\\377")"',
  ': > ../scratch/cache',
  'echo "[core]" > .git/config',
];
const LISTING = 'find . ../scratch -printf "%p %y %m\\n" | sort; cat src/a .git/HEAD';

test.each([
  ['small', 0, 40],
  ['large', 3000, 10],
])('whatever a command leaves in a %s checkout, the next finds only its commit', async (_, size, rounds) => {
  const filler = Object.fromEntries(Array.from({ length: size }, (_, n) => [`filler/${n}`, '']));
  const project = new Project({ files: { ...filler, '.gitignore': 'ignored\n', 'src/a': '1' } });
  onTestFinished(() => project.remove());
  const commits = [project.first, project.merge({ 'src/a': '2' })];
  const mirror = new Mirror(project.origin, join(project.root, 'mirrors'));
  await new Branch(mirror, 'main', String).fetch();
  const checkout = new Checkout(mirror, join(project.root, 'work'));
  const run = (script) => execFileSync('sh', ['-c', script], { cwd: checkout.tree, encoding: 'latin1' });
  const foundAt = async (sha) => {
    await checkout.reset(sha, new AbortController().signal);
    return run(LISTING);
  };
  const clean = [await foundAt(commits[0]), await foundAt(commits[1])];
  expect(clean[1]).toContain(`2${commits[1]}`);

  const turn = fc.tuple(fc.constantFrom(...LEFT_BEHIND), fc.constantFrom(0, 1, 1));
  for (const [script, next] of fc.sample(turn, { seed: 9, numRuns: rounds })) {
    run(script);
    expect(await foundAt(commits[next]), script).toBe(clean[next]);
  }
});

test('a command can read the history of a shallow clone', async () => {
  const project = new Project();
  onTestFinished(() => project.remove());
  const sha = project.merge();
  const shallow = join(project.root, 'shallow');
  project.git('clone', '-q', '--depth', '1', `file://${project.origin}`, shallow);
  const mirror = new Mirror(shallow, join(project.root, 'mirrors'));
  await new Branch(mirror, 'main', String).fetch();
  const checkout = new Checkout(mirror, join(project.root, 'work'));
  await checkout.reset(sha, new AbortController().signal);
  expect(execFileSync('git', ['log', '--format=%H'], { cwd: checkout.tree, encoding: 'utf8' })).toBe(`${sha}\n`);
});
