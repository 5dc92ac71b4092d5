import { createHash } from 'node:crypto';
import type { Commit, FileEdit, Source } from '../../activities/git/source.ts';

type Files = Record<string, string>;
type Stored = { commit: Commit; parent?: string; files: Files };

/** A repository in memory, in which no commit has two parents. */
export class SimulatedSource implements Source {
  readonly id = 'simulated';
  private readonly commits = new Map<string, Stored>();
  private tip?: string;

  constructor(private readonly salt = '') {}

  /** With `beside`, it is a child of that commit and not on the branch. `prefix` is how its sha begins. */
  commit(
    title: string,
    changes: Files,
    { action, beside, prefix = '' }: { action?: string; beside?: string; prefix?: string } = {},
  ): string {
    const digest = createHash('sha1').update(`${this.salt} ${this.commits.size}`).digest('hex');
    const sha = prefix + digest.slice(prefix.length);
    const parent = beside ?? this.tip;
    this.commits.set(sha, {
      commit: { sha, title, author: 'a developer', email: 'developer@example.com', action },
      parent,
      files: { ...this.filesAt(parent), ...changes },
    });
    if (!beside) this.tip = sha;
    return sha;
  }

  get files(): Files {
    return this.filesAt(this.tip);
  }

  /** A commit contains itself. */
  contains(newer: string | undefined, older: string): boolean {
    return this.lineage(newer).some(({ commit }) => commit.sha === older);
  }

  fetch = async () => this.tip ?? '';
  head = this.fetch;
  resolve = async (ref: string) => (ref === 'HEAD' ? this.tip : this.find(ref)?.commit.sha);
  isAncestor = async (older: string, newer: string) => this.contains(newer, older);

  async log({ from, to, path, most }: Parameters<Source['log']>[0]): Promise<Commit[]> {
    const known = new Set(this.lineage(from));
    return this.lineage(to)
      .filter((each) => !known.has(each) && (!path || each.files[path] !== this.filesAt(each.parent)[path]))
      .slice(0, most)
      .map(({ commit }) => commit);
  }

  async commitsTouching(from: string, to: string): Promise<string[]> {
    return (await this.log({ from, to, most: this.commits.size })).map(({ sha }) => sha);
  }

  async changedFiles(from: string | undefined, to: string): Promise<string[]> {
    const [before, after] = [this.filesAt(from), this.filesAt(to)];
    return Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
  }

  async diff({ from, to, path }: Parameters<Source['diff']>[0]): Promise<string> {
    const lines = (commit: string, file: string, sign: string) =>
      this.filesAt(commit)[file]?.trimEnd().replace(/^/gm, sign) ?? [];
    const files = (await this.changedFiles(from, to)).filter((file) => !path || file === path);
    return files
      .flatMap((file) => [`diff --git a/${file} b/${file}`, lines(from, file, '-'), lines(to, file, '+')].flat())
      .join('\n');
  }

  async read(commit: string, path: string): Promise<Uint8Array | undefined> {
    const content = this.filesAt(commit)[path];
    return typeof content === 'string' ? Buffer.from(content) : undefined;
  }

  async commitFile({ path, title, action, edit }: FileEdit): Promise<string | undefined> {
    const content = Buffer.from(await edit(await this.head())).toString();
    return content === this.files[path] ? undefined : this.commit(title, { [path]: content }, { action });
  }

  filesAt(ref: string | undefined): Files {
    return this.find(ref)?.files ?? {};
  }

  /** Newest first. */
  private lineage(ref: string | undefined): Stored[] {
    const line: Stored[] = [];
    for (let each = this.find(ref); each; each = this.find(each.parent)) line.push(each);
    return line;
  }

  private find(ref: string | undefined): Stored | undefined {
    if (!ref) return undefined;
    if (ref.endsWith('^')) return this.find(this.find(ref.slice(0, -1))?.parent);
    return this.commits.get(ref) ?? [...this.commits.values()].find(({ commit }) => commit.sha.startsWith(ref));
  }
}
