import { existsSync } from 'node:fs';
import { copyFile, mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Mirror } from './mirror.ts';
import { type Seal, seal } from './seal.ts';
import { removeSpecialFiles } from './special-files.ts';

export type Store = Pick<Mirror, 'git' | 'gitDir'>;

/** About 2,000 files. Up to there, checking a seal is quicker than starting git to look. */
const SEALED_INDEX_BYTES = 200_000;

/**
 * A folder that is reset to one commit after another, which touches only the files that differ. Git never runs with
 * the `.git` inside it, because a command could have planted hooks or config there.
 */
export class Checkout {
  readonly tree: string;
  /** Emptied with every reset. */
  readonly scratch: string;
  /** What the `.git` in the tree borrows its objects from. */
  readonly objects: string;
  readonly index: string;
  private last?: { sha: string; isIntact?: Seal };

  constructor(
    private readonly mirror: Store,
    private readonly folder: string,
  ) {
    this.tree = join(folder, 'tree');
    this.scratch = join(folder, 'scratch');
    this.index = join(folder, 'index');
    this.objects = join(mirror.gitDir, 'objects');
  }

  async reset(sha: string, signal: AbortSignal): Promise<void> {
    try {
      await this.update(sha, signal);
    } catch {
      signal.throwIfAborted();
      // A kill left a lock behind, or a command left folders that cannot be written.
      await removeCheckout(this.folder);
      await this.update(sha, signal);
    }
  }

  private async update(sha: string, signal: AbortSignal): Promise<void> {
    const { tree, scratch, index, last } = this;
    this.last = undefined;
    // Most commands leave nothing behind, and one look is quicker than a reset.
    const isIntact = last?.isIntact?.();
    const isSame = last?.sha === sha;
    if (isIntact && isSame) {
      this.last = last;
      return;
    }

    const dotGit = join(tree, '.git');
    await Promise.all([dotGit, scratch].map((folder) => rm(folder, { recursive: true, force: true })));
    const folders = [scratch, join(dotGit, 'objects/info'), join(dotGit, 'refs')];
    await Promise.all(folders.map((folder) => mkdir(folder, { recursive: true })));

    if (!isIntact) await removeSpecialFiles(tree);
    const options = { signal, cwd: tree, env: { GIT_INDEX_FILE: index, GIT_WORK_TREE: tree } };
    const look = () => this.mirror.git(['ls-files', '--others', '--directory', '--modified'], options);
    const isClean = isIntact ?? (isSame && (await look()).length === 0);
    if (!isClean) await this.mirror.git(['clean', '-xdffq'], options);
    if (!isClean || !isSame) await this.mirror.git(['read-tree', '-u', '--reset', sha], options);
    // Without it, git looks in a shallow history for parents that are not there.
    const shallow = join(this.mirror.gitDir, 'shallow');
    const [{ size }] = await Promise.all([
      stat(index),
      writeFile(join(dotGit, 'HEAD'), `${sha}\n`),
      writeFile(join(dotGit, 'objects/info/alternates'), `${this.objects}\n`),
      copyFile(index, join(dotGit, 'index')),
      existsSync(shallow) && copyFile(shallow, join(dotGit, 'shallow')),
    ]);
    this.last = { sha, isIntact: size < SEALED_INDEX_BYTES ? await seal([tree, scratch], this.folder) : undefined };
  }
}

/** Commands leave folders that cannot be written, as Go does. */
export async function removeCheckout(folder: string): Promise<void> {
  // Loaded late, since it would add to every start.
  await (await import('execa')).execa('chmod', ['-R', 'u+rwX', folder], { reject: false });
  await rm(folder, { recursive: true, force: true });
}
