import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Branch } from '../../activities/git/branch.ts';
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

test('a file past the limit is refused before it is all read, and the next is read whole', async () => {
  const project = new Project({ files: { huge: Buffer.alloc(65 << 20), large: Buffer.alloc(3 << 20, 'x') } });
  onTestFinished(() => project.remove());
  const branch = new Branch(new Mirror(project.origin, join(project.root, 'mirrors')), 'main', String);
  const sha = await branch.fetch();
  await expect(branch.read(sha, 'huge')).rejects.toThrow('past the limit of 64 MiB');
  expect(Buffer.alloc(3 << 20, 'x').equals(await branch.read(sha, 'large'))).toBe(true);
});
