import { createHash } from 'node:crypto';
import type { Commit, FileEdit, Source } from '../activities/git/source.ts';

type Files = Record<string, string>;

/** A branch with a straight history, in memory. */
export class SimulatedSource implements Source {
  readonly id = 'simulated';
  private readonly commits: (Commit & { files: Files })[] = [];

  commit(title: string, changes: Files, action?: string): string {
    const sha = createHash('sha1').update(`${this.commits.length} ${title}`).digest('hex');
    this.commits.push({
      sha,
      title,
      author: 'a developer',
      email: 'developer@example.com',
      action,
      files: { ...this.files, ...changes },
    });
    return sha;
  }

  get files(): Files {
    return this.commits.at(-1)?.files ?? {};
  }

  fetch = async () => this.commits.at(-1)?.sha ?? '';
  head = this.fetch;
  resolve = async (ref: string) => (ref === 'HEAD' ? this.head() : this.commits[this.indexOf(ref)]?.sha);
  isAncestor = async (older: string, newer: string) =>
    this.indexOf(older) >= 0 && this.indexOf(older) <= this.indexOf(newer);

  async log({ from, to, path, most }: Parameters<Source['log']>[0]): Promise<Commit[]> {
    const touches = (index: number) =>
      !path || this.commits[index]?.files[path] !== this.commits[index - 1]?.files[path];
    const range = this.commits.filter(
      (_, index) => index > this.indexOf(from) && index <= this.indexOf(to) && touches(index),
    );
    return range
      .reverse()
      .slice(0, most)
      .map(({ files: _, ...commit }) => commit);
  }

  async commitsTouching(from: string, to: string): Promise<string[]> {
    return (await this.log({ from, to, most: this.commits.length })).map(({ sha }) => sha);
  }

  async changedFiles(from: string | undefined, to: string): Promise<string[]> {
    const [before = {}, after = {}] = [from, to].map((commit) => this.commits[this.indexOf(commit)]?.files);
    return Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
  }

  async diff({ from, to, path }: Parameters<Source['diff']>[0]): Promise<string> {
    const lines = (commit: string, file: string, sign: string) =>
      this.commits[this.indexOf(commit)]?.files[file]?.trimEnd().replace(/^/gm, sign) ?? [];
    const files = (await this.changedFiles(from, to)).filter((file) => !path || file === path);
    return files
      .flatMap((file) => [`diff --git a/${file} b/${file}`, lines(from, file, '-'), lines(to, file, '+')].flat())
      .join('\n');
  }

  async read(commit: string, path: string): Promise<Uint8Array | undefined> {
    const content = this.commits[this.indexOf(commit)]?.files[path];
    return content === undefined ? undefined : Buffer.from(content);
  }

  async commitFile({ path, title, action, edit }: FileEdit): Promise<string | undefined> {
    const content = Buffer.from(await edit(await this.head())).toString();
    return content === this.files[path] ? undefined : this.commit(title, { [path]: content }, action);
  }

  private indexOf(ref: string | undefined): number {
    if (ref?.endsWith('^')) return this.indexOf(ref.slice(0, -1)) - 1;
    return ref ? this.commits.findIndex(({ sha }) => sha.startsWith(ref)) : -1;
  }
}
