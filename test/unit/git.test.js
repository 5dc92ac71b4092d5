import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Branch } from '../../activities/git/branch.ts';
import { Checkout } from '../../activities/git/checkout.ts';
import { Mirror } from '../../activities/git/mirror.ts';
import { eventually } from '../support/processes.js';
import { Project } from '../support/project.js';

test.each([
  ['a moment', 0.05],
  ['too long', 30],
])(
  'a push that is stopped while a local repository has been locked for %s leaves no lock there',
  async (_, seconds) => {
    const project = new Project();
    onTestFinished(() => project.remove());
    const locked = project.inWorld('locked');
    writeFileSync(
      join(project.origin, 'hooks/reference-transaction'),
      `#!/bin/sh\n[ "$1" = prepared ] && [ ! -f '${locked}' ] || exit 0\ntouch '${locked}'\nsleep ${seconds}\n`,
      { mode: 0o755 },
    );
    const branch = new Branch(new Mirror(project.origin, join(project.root, 'mirrors')), 'main', String);
    const commit = (content, signal) =>
      branch.commitFile({ path: 'file', title: 'Edit', action: 'a', edit: async () => Buffer.from(content) }, signal);

    const halt = new AbortController();
    const stopped = commit('first', halt.signal).catch(() => {});
    await eventually('the lock', () => existsSync(locked));
    halt.abort();
    await stopped;

    expect(readdirSync(project.origin, { recursive: true }).filter((file) => file.endsWith('.lock'))).toEqual([]);
    await commit('second', new AbortController().signal);
    expect(project.onBranch('file')).toBe('second');
  },
);

test.each(['origin', 'clone'])('each move of a local branch is seen, packed or not, in the %s', async (place) => {
  const project = new Project();
  onTestFinished(() => project.remove());
  const branch = new Branch(new Mirror(project[place], join(project.root, 'mirrors')), 'main', String);
  for (const isPacked of [false, true, true, false]) {
    const sha = project.merge();
    if (isPacked) project.git('-C', project[place], 'pack-refs', '--all');
    expect([await branch.fetch(), await branch.fetch()]).toEqual([sha, sha]);
  }
});

test('a branch is found by the names that a clone has for it', async () => {
  const project = new Project();
  onTestFinished(() => project.remove());
  const sha = project.merge();
  const branch = new Branch(new Mirror(project.origin, join(project.root, 'mirrors')), 'main', String);
  await branch.fetch();
  const refs = ['main', 'HEAD', 'origin/main', 'origin/HEAD', 'origin/main~1', 'origin/mian'];
  expect(await Promise.all(refs.map((ref) => branch.resolve(ref)))).toEqual([
    sha,
    sha,
    sha,
    sha,
    project.first,
    undefined,
  ]);
});

test('a file past the limit is refused before it is all read, and the next is read whole', async () => {
  const project = new Project({ files: { huge: Buffer.alloc(65 << 20), large: Buffer.alloc(3 << 20, 'x') } });
  onTestFinished(() => project.remove());
  const branch = new Branch(new Mirror(project.origin, join(project.root, 'mirrors')), 'main', String);
  const sha = await branch.fetch();
  await expect(branch.read(sha, 'huge')).rejects.toThrow('past the limit of 64 MiB');
  expect(Buffer.alloc(3 << 20, 'x').equals(await branch.read(sha, 'large'))).toBe(true);
});

test("the user's git settings reach the repository, and bend no checkout, title or push", async () => {
  const project = new Project();
  onTestFinished(() => project.remove());
  const sha = project.merge({ 'run.sh': 'a\nb\n' }, 'Größe');
  project.git(
    '-C',
    project.origin,
    '-c',
    'user.name=A',
    '-c',
    'user.email=a@example.com',
    'tag',
    '-am',
    'v1',
    'v1',
    sha,
  );
  const settings = join(project.root, 'gitconfig');
  writeFileSync(settings, `[core]\nautocrlf\nignoreStat\n[i18n]\nlogOutputEncoding=latin1\n[push]\nfollowTags\n`);
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('GIT_CONFIG_GLOBAL', settings);
  vi.stubEnv('GIT_CONFIG_COUNT', '1');
  vi.stubEnv('GIT_CONFIG_KEY_0', `url.${project.origin}.insteadOf`);
  vi.stubEnv('GIT_CONFIG_VALUE_0', join(project.root, 'alias'));
  const { signal } = new AbortController();
  const mirror = new Mirror(join(project.root, 'alias'), join(project.root, 'mirrors'));
  const branch = new Branch(mirror, 'main', String);
  expect(await branch.fetch(signal, true)).toBe(sha);
  expect(await branch.log({ to: sha, most: 1 })).toMatchObject([{ title: 'Größe' }]);

  const checkout = new Checkout(mirror, join(project.root, 'work'));
  const script = join(checkout.tree, 'run.sh');
  for (const _ of ['fresh', 'used']) {
    await checkout.reset(sha, signal);
    expect(readFileSync(script, 'utf8')).toBe('a\nb\n');
    writeFileSync(script, 'litter');
  }

  project.git('-C', project.origin, 'tag', '--delete', 'v1');
  await branch.commitFile({ path: 'file', title: 'Edit', action: 'a', edit: async () => Buffer.from('new') }, signal);
  expect([project.onBranch('file'), project.git('-C', project.origin, 'tag')]).toEqual(['new', '']);
});
