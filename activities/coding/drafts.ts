// Git for the coding loop. It never runs with the `.git` of a checkout, and never with anyone's config.
import { randomUUID } from 'node:crypto';
import { link, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { PROGRESS_FILE } from '../../domain/board.ts';
import type { Place } from '../commands/shell.ts';
import { BELAY_IDENTITY, fields } from '../git/branch.ts';
import { type GitOptions, orNothing } from '../git/git.ts';
import type { Mirror } from '../git/mirror.ts';
import { removeSpecialFiles } from '../git/special-files.ts';
import type { Drafts, FileChange } from './workshop.ts';

const MOST_NEW_FILES = 5000;
const MOST_TEXT_BYTES = 2 ** 20;
/** Merely running the tests leaves these, and many people ignore them in a file of their own. */
const LITTER = ['__pycache__/', '.coverage', '.eslintcache', '*.tsbuildinfo', '.DS_Store'].map(
  (name) => `--exclude=${name}`,
);
const DIFF = ['diff-tree', '-p', '-M', '--no-ext-diff', '--no-textconv'];

export class GitDrafts implements Drafts {
  readonly gitDir: string;
  /** By commit and path. Each session and each landing reads the progress file. */
  private readonly files = new LRUCache<string, string>({ max: 8 });

  constructor(private readonly mirror: Mirror) {
    this.gitDir = mirror.gitDir;
  }

  git = (args: string[], options: GitOptions = {}): Promise<Buffer> =>
    this.mirror.git(args, { ...options, env: { ...BELAY_IDENTITY, ...options.env } });

  private line = async (args: string[], options?: GitOptions) => (await this.git(args, options)).toString().trimEnd();

  isAncestor = async (older: string, newer: string, signal?: AbortSignal) =>
    !!(await orNothing(this.git(['merge-base', '--is-ancestor', older, newer], { signal })));

  async byOthers(from: string, to: string, signal?: AbortSignal): Promise<string[]> {
    const log = await this.line(['rev-list', '--no-commit-header', '--format=%H %ce', to, `^${from}`], { signal });
    const isOurs = (line: string) => line.endsWith(` ${BELAY_IDENTITY.GIT_COMMITTER_EMAIL}`);
    return log.split('\n').flatMap((line) => (line && !isOurs(line) ? (line.split(' ')[0] as string) : []));
  }

  diff = (from: string, to: string, signal: AbortSignal) => this.line([...DIFF, from, to], { signal });

  paths = async (from: string, to: string, signal: AbortSignal) =>
    fields(await this.line(['diff-tree', '-r', '-z', '--name-only', '--no-renames', from, to], { signal }));

  async text(commit: string, path: string, signal?: AbortSignal): Promise<string> {
    const name = `${commit}:${path}`;
    const text = this.files.get(name) ?? (await orNothing(this.line(['cat-file', 'blob', name], { signal })));
    if (text !== undefined) this.files.set(name, text);
    return text ?? '';
  }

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
    await removeSpecialFiles(tree);
    const file = join(this.gitDir, `index-${randomUUID()}`);
    const options = { signal, cwd: tree, env: { GIT_INDEX_FILE: file, GIT_WORK_TREE: tree } };
    try {
      // A link keeps the index's time, by which git knows which entries to doubt.
      await link(index, file);
      const [edits, fresh] = await Promise.all([
        this.line(['diff-files', '-z', '--name-status', '--ignore-submodules=all'], options),
        this.line(['ls-files', '-z', '--others', '--exclude-standard', ...LITTER], options),
      ]);
      const edited = [...edits.matchAll(/(\w)\0([^\0]+)\0/g)];
      const isTaken = (path = '') => !path.endsWith('/') && !kept.some((each) => `${path}/`.startsWith(`${each}/`));
      const paths = (gone: boolean) => edited.flatMap(([, how, path = '']) => ((how === 'D') === gone ? path : []));
      const added = fields(fresh).filter(isTaken);
      // Only these count, since a formatter may touch every file and change none.
      if (added.length > MOST_NEW_FILES)
        throw new Error(
          `the checkout has over ${MOST_NEW_FILES} new files, the limit. Add what is generated to .gitignore`,
        );
      const stage = async (flags: string[], list: string[]) =>
        list.length > 0 &&
        this.git(['update-index', ...flags, '-z', '--stdin'], { ...options, input: list.join('\0') });
      await stage(['--force-remove'], paths(true).filter(isTaken));
      await stage(['--add', '--replace'], [...paths(false).filter(isTaken), ...added]);
      return await this.commitTree(await this.line(['write-tree'], options), base, 'A draft', signal);
    } finally {
      await rm(file, { force: true });
    }
  }

  async rebase(draft: string, onto: string, signal: AbortSignal) {
    const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', onto, draft];
    const [tree = '', ...conflicts] = fields(await this.line(args, { signal, succeedsWith: 1 }));
    return { draft: await this.commitTree(tree, onto, 'A draft', signal), conflicts };
  }

  async commit({ draft, parent, message, progress }: Parameters<Drafts['commit']>[0], signal: AbortSignal) {
    const [blob, root] = await Promise.all([
      this.line(['hash-object', '-w', '--stdin'], { signal, input: progress }),
      this.git(['ls-tree', '-z', draft], { signal }),
    ]);
    // Latin-1 keeps every byte of a name.
    const others = fields(root.toString('latin1')).filter((entry) => entry.replace(/^.*?\t/, '') !== PROGRESS_FILE);
    const input = Buffer.from([...others, `100644 blob ${blob}\t${PROGRESS_FILE}\0`].join('\0'), 'latin1');
    const commit = await this.commitTree(await this.line(['mktree', '-z'], { signal, input }), parent, message, signal);
    this.files.set(`${commit}:${PROGRESS_FILE}`, progress.trimEnd());
    return commit;
  }

  /** Whether any of `texts` is in a name or a line that `to` adds, be the file binary or not. */
  async adds(from: string, to: string, texts: string[], signal: AbortSignal): Promise<boolean> {
    const patch = await this.git([...DIFF, '--text', '--unified=0', from, to], { signal });
    return texts.some((text) => patch.includes(text));
  }

  private commitTree = (tree: string, parent: string, input: string, signal: AbortSignal) =>
    this.line(['commit-tree', '-p', parent, tree], { signal, input });
}
