// What the shop's developers do in their clone.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const SETTINGS = [
  'user.name=Example',
  'user.email=shop@example.com',
  'commit.gpgsign=false',
  'core.hooksPath=/dev/null',
];

/** Each is a piece of shop.js, and what a developer mistakenly makes of it. */
export const FAULTS = {
  bad: ["totalOf(query.getAll('item'))", "totalOf([query.get('item')])"],
  subtle: ["query.get('q') ?? ''", "query.get('q').toLowerCase()"],
  hanging: ['WARM_UP_MS = 0', 'WARM_UP_MS = 600_000'],
};

export const git = (clone, ...args) =>
  execFileSync('git', [...SETTINGS.flatMap((setting) => ['-c', setting]), ...args], {
    cwd: clone,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();

/** Edits shop.js on a branch, merges and pushes that, and returns the commit. */
export function merge(clone, title, edit) {
  git(clone, 'pull', '--ff-only', '../shop.git', 'main');
  git(clone, 'switch', '-C', 'change');
  const file = join(clone, 'shop.js');
  writeFileSync(file, edit(readFileSync(file, 'utf8')));
  git(clone, 'commit', '-am', title);
  git(clone, 'switch', 'main');
  git(clone, 'merge', '--no-ff', '-m', title, 'change');
  git(clone, 'push', '../shop.git', 'main');
  const sha = git(clone, 'rev-parse', 'HEAD');
  console.log(`$ git merge && git push   # ${sha.slice(0, 7)} "${title}"`);
  return sha;
}
