import { imageFor, type ManifestConfig } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { InputError } from '../../domain/errors.ts';
import { parseImage } from '../../domain/image.ts';
import { short } from '../../domain/text.ts';
import type { Source } from '../git/source.ts';
import { setImage } from './set-image.ts';

export type Editor = (...edit: [...Parameters<typeof setImage>, AbortSignal]) => Promise<ReturnType<typeof setImage>>;

/** One environment's manifest, on the branch where it lives. */
export class Manifest {
  readonly path: string;

  constructor(
    private readonly source: Source,
    private readonly config: ManifestConfig,
    private readonly imageTemplate: string,
    /** The service and environment, for commit titles. */
    private readonly subject: string,
    private readonly edit: Editor = async (source, request) => setImage(source, request),
  ) {
    this.path = config.path;
  }

  /** Throws an InputError unless an update would work. Changes nothing, and returns the manifest's form. */
  async check(sha: string, signal: AbortSignal): Promise<string> {
    const head = await this.source.head(signal);
    const { form } = await this.naming(sha, await this.contentAt(head, signal), signal);
    const own = head === sha || this.config.repository ? undefined : await this.source.read(sha, this.path, signal);
    if (own) await this.naming(sha, own, signal);
    return form;
  }

  /** The commit that was pushed, or nothing if the manifest named `sha` already. */
  update(sha: string, { id, signal }: ActionContext, onto?: string): Promise<string | undefined> {
    const edit = async (head: string) => (await this.naming(sha, await this.contentAt(head, signal), signal)).bytes;
    return this.source.commitFile({ path: this.path, title: this.titleFor(sha), action: id, onto, edit }, signal);
  }

  /** What an action changed here. Unless its commit is known, it is looked for among the latest. */
  async diffBy(action: string, known: string | undefined, signal: AbortSignal): Promise<string | undefined> {
    const { source, path } = this;
    const latest = known ? [] : await source.log({ to: await source.head(signal), path, most: 200 }, signal);
    const commit = known ?? latest.find((each) => each.action === action)?.sha;
    return commit && source.diff({ from: `${commit}^`, to: commit, path }, signal);
  }

  titleFor(sha: string): string {
    return `Deploy ${short(sha)} of ${this.subject}`;
  }

  async namesNow(sha: string, signal: AbortSignal): Promise<boolean> {
    return this.names(sha, await this.contentAt(await this.source.fetch(signal), signal), signal);
  }

  /** With `from`, a manifest that has come to name any other commit is someone else's work and is left alone. */
  restore({ from, to }: { from?: string; to?: string }, { id, signal }: ActionContext): Promise<string | undefined> {
    const edit = async (head: string) => {
      const current = await this.contentAt(head, signal);
      if (from && !(await this.names(from, current, signal))) return current;
      const original = from && (await this.beforeUpdate(from, head, current, signal));
      // The original keeps what an edit cannot put back, such as a digest.
      if (original && (!to || (await this.names(to, original, signal)))) return original;
      return to ? (await this.naming(to, current, signal)).bytes : current;
    };
    return this.source.commitFile(
      { path: this.path, title: `Roll back ${this.subject} to ${short(to)}`, action: id, edit },
      signal,
    );
  }

  /** The commit's own copy of the manifest, made to name that commit. */
  async asOf(sha: string, signal: AbortSignal): Promise<{ path: string; bytes: Uint8Array } | undefined> {
    const own = this.config.repository ? undefined : await this.source.read(sha, this.path, signal);
    const bytes = own && (await this.ifEditable(sha, own, signal));
    return bytes && { path: this.path, bytes };
  }

  private async beforeUpdate(sha: string, head: string, current: Uint8Array, signal: AbortSignal) {
    const [last] = await this.source.log({ to: head, path: this.path, most: 1 }, signal);
    const earlier = last?.action ? await this.source.read(`${last.sha}^`, this.path, signal) : undefined;
    return earlier && (await this.ifEditable(sha, earlier, signal))?.equals(current) ? earlier : undefined;
  }

  private async contentAt(commit: string, signal: AbortSignal): Promise<Uint8Array> {
    const content = await this.source.read(commit, this.path, signal);
    if (content) return content;
    throw new InputError(
      `${this.path}:1: the branch has no such file. Add it, or correct manifest.path in belay.yaml.`,
    );
  }

  private naming(sha: string, content: Uint8Array, signal: AbortSignal) {
    return this.edit(
      content,
      { file: this.path, image: imageFor(this.imageTemplate, sha), key: this.config.key },
      signal,
    );
  }

  private async ifEditable(sha: string, content: Uint8Array, signal: AbortSignal): Promise<Buffer | undefined> {
    try {
      return (await this.naming(sha, content, signal)).bytes;
    } catch (error) {
      if (error instanceof InputError) return undefined;
      throw error;
    }
  }

  private async names(sha: string, content: Uint8Array, signal: AbortSignal): Promise<boolean> {
    return (
      parseImage((await this.naming(sha, content, signal)).previous)?.tag ===
      parseImage(imageFor(this.imageTemplate, sha))?.tag
    );
  }
}
