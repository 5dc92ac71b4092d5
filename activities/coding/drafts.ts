// Git for the coding loop. It never runs with the `.git` of a checkout, and never with anyone's config.
import { randomUUID } from 'node:crypto';
import { link, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { PROGRESS_FILE } from '../../domain/board.ts';
import type { Place } from '../commands/shell.ts';
import { BELAY_IDENTITY, fields } from '../git/branch.ts';
import { GitError, type GitOptions, git, orNothing } from '../git/git.ts';
import type { Mirror } from '../git/mirror.ts';
import type { Drafts, FileChange } from './workshop.ts';

const MOST_FILES = 5000;
const MOST_TEXT_BYTES = 2 ** 20;
/** An agent's .gitattributes could otherwise call up any filter or driver that the user has configured. */
const NO_CONFIG = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_COUNT: '0',
  ...BELAY_IDENTITY,
};

export class GitDrafts implements Drafts {
  readonly gitDir: string;

  /** `isLocal`: the mirror's URL is the git folder of someone's working copy. */
  constructor(
    private readonly mirror: Mirror,
    private readonly isLocal: boolean,
  ) {
    this.gitDir = mirror.gitDir;
  }

  git = (args: string[], options: GitOptions = {}): Promise<Buffer> =>
    this.mirror.git(args, { ...options, env: { ...NO_CONFIG, ...options.env } });

  private line = async (args: string[], options?: GitOptions) => (await this.git(args, options)).toString().trimEnd();

  async fetch(signal?: AbortSignal): Promise<Map<string, string>> {
    await this.mirror.writers.run(() => this.mirror.fetch(['refs/heads/*'], signal), signal);
    const refs = await this.line(['for-each-ref', '--format=%(refname:strip=2) %(objectname)', 'refs/heads'], {
      signal,
    });
    return new Map(refs.split('\n').map((ref) => ref.split(' ') as [string, string]));
  }

  isAncestor = async (older: string, newer: string, signal?: AbortSignal) =>
    !!(await orNothing(this.git(['merge-base', '--is-ancestor', older, newer], { signal })));

  async byOthers(from: string, to: string, signal?: AbortSignal): Promise<string[]> {
    const log = await this.line(['rev-list', '--no-commit-header', '--format=%H %ce', to, `^${from}`], { signal });
    const isOurs = (line: string) => line.endsWith(` ${BELAY_IDENTITY.GIT_COMMITTER_EMAIL}`);
    return log.split('\n').flatMap((line) => (line && !isOurs(line) ? (line.split(' ')[0] as string) : []));
  }

  diff = (from: string, to: string, signal: AbortSignal) =>
    this.line(['diff-tree', '-p', '-M', '--no-ext-diff', '--no-textconv', from, to], { signal });

  text = async (commit: string, path: string, signal?: AbortSignal) =>
    (await orNothing(this.line(['cat-file', 'blob', `${commit}:${path}`], { signal }))) ?? '';

  async changes(from: string, to: string, signal: AbortSignal): Promise<FileChange[]> {
    const listing = await this.line(['diff-tree', '-r', '-z', '--no-renames', from, to], { signal });
    const files = [...listing.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map((match) => {
      const side = (index: number) => (/^0+$/.test(match[index] as string) ? undefined : match[index + 2]);
      return { path: match[5] as string, before: side(1), after: side(2) };
    });
    const texts = await this.texts(
      files.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()),
      signal,
    );
    const textOf = (blob?: string) => blob && (texts.get(blob) ?? '');
    return files.map(({ path, before, after }) => ({ path, before: textOf(before), after: textOf(after) }));
  }

  private async texts(blobs: string[], signal: AbortSignal): Promise<Map<string, string>> {
    if (blobs.length === 0) return new Map();
    const sizes = await this.line(['cat-file', '--batch-check'], { signal, input: blobs.join('\n') });
    const small = [...sizes.matchAll(/^(\w+) blob (\d+)$/gm)].filter(([, , size]) => Number(size) <= MOST_TEXT_BYTES);
    const all = await this.git(['cat-file', '--batch'], { signal, input: small.map(([, blob]) => blob).join('\n') });
    let end = -1;
    return new Map(
      small.map(([header, blob = '', size]) => {
        const start = end + header.length + 2;
        end = start + Number(size);
        return [blob, all.toString('utf8', start, end)];
      }),
    );
  }

  /**
   * What is in the checkout, as one commit on `base`, less any edit to the paths `kept`. By plumbing, since `git add`
   * would start git inside a submodule, under whatever config the agent has left there.
   */
  async snapshot({ tree, index }: Place, { base, kept }: { base: string; kept: string[] }, signal: AbortSignal) {
    return this.withIndex(signal, async (own, file) => {
      // A link keeps the index's time, by which git knows which entries to doubt.
      await link(index, file);
      const options = { ...own, cwd: tree, env: { ...own.env, GIT_WORK_TREE: tree } };
      const [edits, fresh] = await Promise.all([
        this.line(['diff-files', '-z', '--name-status', '--ignore-submodules=all'], options),
        this.line(['ls-files', '-z', '--others', '--exclude-standard'], options),
      ]);
      const edited = [...edits.matchAll(/(\w)\0([^\0]+)\0/g)];
      const isTaken = (path = '') => !path.endsWith('/') && !kept.some((each) => `${path}/`.startsWith(`${each}/`));
      const paths = (gone: boolean) => edited.flatMap(([, how, path = '']) => ((how === 'D') === gone ? path : []));
      const [removed, added] = [paths(true).filter(isTaken), [...paths(false), ...fields(fresh)].filter(isTaken)];
      if (added.length > MOST_FILES)
        throw new Error(`the agent left over ${MOST_FILES} files, the limit. Add what is generated to .gitignore`);
      const stage = async (flags: string[], list: string[]) =>
        list.length > 0 &&
        this.git(['update-index', ...flags, '-z', '--stdin'], { ...options, input: list.join('\0') });
      await stage(['--force-remove'], removed);
      await stage(['--add', '--replace'], added);
      return this.commitTree(await this.line(['write-tree'], own), base, 'A draft', signal);
    });
  }

  async rebase(draft: string, onto: string, signal: AbortSignal) {
    const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', onto, draft];
    const [tree = '', ...conflicts] = fields(await this.line(args, { signal, succeedsWith: 1 }));
    return { draft: await this.commitTree(tree, onto, 'A draft', signal), conflicts };
  }

  commit({ draft, parent, message, progress }: Parameters<Drafts['commit']>[0], signal: AbortSignal): Promise<string> {
    return this.withIndex(signal, async (options) => {
      const [blob] = await Promise.all([
        this.line(['hash-object', '-w', '--stdin'], { signal, input: progress }),
        this.git(['read-tree', draft], options),
      ]);
      await this.git(['update-index', '--add', '--replace', '--cacheinfo', `100644,${blob},${PROGRESS_FILE}`], options);
      return this.commitTree(await this.line(['write-tree'], options), parent, message, signal);
    });
  }

  async deliver(branch: string, commit: string, replacing: string | undefined, signal: AbortSignal): Promise<void> {
    const ref = `refs/heads/${branch}`;
    const tip = this.isLocal
      ? (await orNothing(git(this.mirror.url, ['rev-parse', '--verify', '--quiet', ref], { signal })))
          ?.toString()
          .trim()
      : (await this.fetch(signal)).get(branch);
    const isOurs = tip !== undefined && tip === replacing;
    if (!this.isLocal) return this.mirror.push(commit, ref, signal, isOurs ? tip : undefined);
    // Unlike a push, a fetch refuses a branch that is checked out, whatever the repository's config says.
    const flags = ['--no-tags', '--no-write-fetch-head', '--no-auto-gc', '--no-recurse-submodules'];
    const args = ['fetch', ...flags, '--', this.gitDir, `${isOurs ? '+' : ''}${commit}:${ref}`];
    await git(this.mirror.url, args, { signal, cwd: this.mirror.url, env: LOOSE_COMMITS }).catch((error) => {
      throw error instanceof GitError
        ? new Error(`${error.message}. Switch to another branch if you are on it`)
        : error;
    });
  }

  private commitTree = (tree: string, parent: string, input: string, signal: AbortSignal) =>
    this.line(['commit-tree', '-p', parent, tree], { signal, input });

  private async withIndex<T>(signal: AbortSignal, job: (options: GitOptions, file: string) => Promise<T>): Promise<T> {
    const file = join(this.gitDir, `index-${randomUUID()}`);
    return job({ signal, env: { GIT_INDEX_FILE: file } }, file).finally(() => rm(file, { force: true }));
  }
}

/** Only this version of the protocol serves a commit that is on no branch. */
const LOOSE_COMMITS = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'protocol.version', GIT_CONFIG_VALUE_0: '2' };
