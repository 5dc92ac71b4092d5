import { createHash } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { orNothing } from './git.ts';
import type { Mirror } from './mirror.ts';
import type { Commit, FileEdit, Source } from './source.ts';

export const BELAY_EMAIL = 'belay@localhost';
export const BELAY_IDENTITY = {
  GIT_AUTHOR_NAME: 'Belay',
  GIT_AUTHOR_EMAIL: BELAY_EMAIL,
  GIT_COMMITTER_NAME: 'Belay',
  GIT_COMMITTER_EMAIL: BELAY_EMAIL,
};
const TRAILER = 'Belay-Action';
const ANSWER_BYTES_KEPT = 8 * 2 ** 20;
const PUSH_ATTEMPTS = 20;
const FULL_SHA = /^[0-9a-f]{40}$/;

export class Branch implements Source {
  readonly id: string;
  private readonly ref: string;
  private tip?: string;
  private readonly answers = new LRUCache<string, Buffer>({
    maxSize: ANSWER_BYTES_KEPT,
    sizeCalculation: (answer, question) => answer.length + question.length,
  });

  constructor(
    readonly mirror: Mirror,
    name: string,
    private readonly redact: (text: string) => string,
  ) {
    this.id = `${mirror.id}/${name}`;
    this.ref = `refs/heads/${name}`;
  }

  fetch(signal?: AbortSignal, everything = false): Promise<string> {
    return this.mirror.writers.run(() => this.fetchInTurn(signal, everything), signal);
  }

  async head(signal?: AbortSignal): Promise<string> {
    return this.tip ?? this.fetch(signal);
  }

  resolve(ref: string, signal?: AbortSignal): Promise<string | undefined> {
    // People name a branch as their clone does.
    const revision = `${ref.replace(/^origin\//, '').replace(/^(HEAD|@)(?=$|[~^])/, this.ref)}^{commit}`;
    return orNothing(this.mirror.text(['rev-parse', '--quiet', '--verify', '--end-of-options', revision], { signal }));
  }

  async isAncestor(older: string, newer: string, signal?: AbortSignal): Promise<boolean> {
    if (older === newer) return true;
    if (!FULL_SHA.test(older) || !FULL_SHA.test(newer)) return false;
    return !!(await orNothing(this.ask(['merge-base', '--is-ancestor', older, newer], [older, newer], signal)));
  }

  async log({ from, to, path, mainLine, most }: Parameters<Source['log']>[0], signal?: AbortSignal): Promise<Commit[]> {
    const format = `%H%n%ce%n%an%n%ae%n%s%n%(trailers:key=${TRAILER},valueonly,separator=%x20)`;
    const options = [
      '-z',
      '--no-show-signature',
      `--format=${format}`,
      `--max-count=${most}`,
      ...(mainLine ? ['--first-parent'] : []),
    ];
    const output = await this.ask(
      ['log', ...options, to, ...(from ? [`^${from}`] : []), '--', ...(path ? [path] : [])],
      [from, to],
      signal,
    );
    return fields(String(output)).map((record) => {
      const [sha = '', committer, author = '', email = '', title = '', action] = record.split('\n');
      return {
        sha,
        author,
        email,
        title: this.redact(title).slice(0, 200),
        action: (committer === BELAY_EMAIL && action) || undefined,
      };
    });
  }

  async commitsTouching(
    from: string,
    to: string,
    matches: (file: string) => boolean,
    signal?: AbortSignal,
  ): Promise<string[]> {
    const options = [
      '-z',
      '--no-show-signature',
      '--first-parent',
      '-m',
      '--no-renames',
      '--name-only',
      '--format=%x01%H',
    ];
    return String(await this.ask(['log', ...options, to, `^${from}`, '--'], [from, to], signal))
      .split('\x01')
      .map((record) => fields(record.replace('\0\n', '\0')))
      .flatMap(([sha = '', ...files]) => (files.some(matches) ? sha : []));
  }

  async changedFiles(from: string | undefined, to: string, signal?: AbortSignal): Promise<string[]> {
    const command = from ? ['diff-tree', '--no-renames', from, to] : ['ls-tree', to];
    return fields(String(await this.ask(command.toSpliced(1, 0, '-r', '-z', '--name-only'), [from, to], signal)));
  }

  diff({ from, to, path }: Parameters<Source['diff']>[0], signal?: AbortSignal): Promise<string> {
    return this.mirror.text(['diff-tree', '-p', '--no-renames', from, to, '--', ...(path ? [path] : [])], { signal });
  }

  async read(commit: string, path: string, signal?: AbortSignal): Promise<Uint8Array | undefined> {
    const entry = await this.entry(commit, path, signal);
    return entry && this.ask(['cat-file', 'blob', entry.blob], [entry.blob], signal);
  }

  commitFile(edit: FileEdit, signal: AbortSignal): Promise<string | undefined> {
    return this.mirror.writers.run(async () => {
      let head = await this.fetchInTurn(signal);
      for (let attempt = 1; ; attempt++) {
        const commit = await this.commitOn(head, edit, signal);
        if (!commit) return undefined;
        if (edit.onto) {
          // An earlier attempt may have pushed that branch already.
          await this.mirror.fetch(['refs/heads/*'], signal);
          if (!(await this.resolve(`refs/heads/${edit.onto}`, signal)))
            await this.mirror.push(commit, `refs/heads/${edit.onto}`, signal);
          return commit;
        }
        try {
          await this.mirror.push(commit, this.ref, signal);
          return commit;
        } catch (error) {
          await setTimeout(Math.random() * 20 * attempt, undefined, { signal });
          const before = head;
          head = await this.fetchInTurn(signal);
          // Only losing a race is worth another try. A push is never forced.
          if (head === before || attempt === PUSH_ATTEMPTS) throw error;
        }
      }
    }, signal);
  }

  /** What git says of objects named in full never changes, and every environment and service asks the same. */
  private async ask(args: string[], objects: (string | undefined)[], signal?: AbortSignal): Promise<Buffer> {
    const question = args.join('\0');
    const answer = this.answers.get(question) ?? (await this.mirror.git(args, { signal }));
    if (objects.every((name) => name === undefined || FULL_SHA.test(name))) this.answers.set(question, answer);
    return answer;
  }

  private async fetchInTurn(signal?: AbortSignal, everything = false): Promise<string> {
    if (!everything && this.tip && (await this.mirror.isStillAt(this.ref, this.tip))) return this.tip;
    await this.mirror.fetch(everything ? ['refs/heads/*', 'refs/tags/*'] : [this.ref], signal);
    this.tip = await this.resolve(this.ref, signal);
    if (!this.tip) throw new Error(`the repository has no ${this.ref}`);
    return this.tip;
  }

  private async entry(commit: string, path: string, signal?: AbortSignal) {
    const listing = String(await this.ask(['ls-tree', commit, '--', path], [commit], signal));
    const [, mode, blob] = /^(100644|100755) blob (\w+)\t/.exec(listing) ?? [];
    return mode && blob && !path.endsWith('/') ? { mode, blob } : undefined;
  }

  /** Builds the commit without a work tree, so its cost does not grow with the repository. */
  private async commitOn(head: string, { path, title, action, edit }: FileEdit, signal: AbortSignal) {
    const [content, entry] = await Promise.all([edit(head), this.entry(head, path, signal)]);
    if (blobId(content) === entry?.blob) return undefined;
    const message = `${title}\n\n${TRAILER}: ${action}\n`;
    const header = [
      'commit refs/belay/edit',
      'mark :1',
      `committer Belay <${BELAY_EMAIL}> now`,
      `data ${Buffer.byteLength(message)}\n${message}`,
      `from ${head}`,
      `M ${entry?.mode ?? '100644'} inline ${JSON.stringify(path)}`,
      `data ${content.length}\n`,
    ];
    // The closing reset leaves the scratch ref unwritten.
    const input = Buffer.concat([
      Buffer.from(header.join('\n')),
      content,
      Buffer.from('\nget-mark :1\nreset refs/belay/edit\n'),
    ]);
    return this.mirror.text(['fast-import', '--quiet', '--date-format=now'], { signal, input });
  }
}

export const fields = (output: string): string[] => output.split('\0').filter(Boolean);

const blobId = (content: Uint8Array): string =>
  createHash('sha1').update(`blob ${content.length}\0`).update(content).digest('hex');
