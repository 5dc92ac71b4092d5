import { createHash } from 'node:crypto';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Serial } from '../../domain/serial.ts';
import { type GitOptions, git } from './git.ts';

/** Git would start another process after every fetch, to see whether it should repack. */
const TIDY_EVERY = 100;

/**
 * The user's settings are for reaching a repository. Anywhere else they would bend a checkout or an answer, and a
 * commit's .gitattributes could call up any filter that they define.
 */
const NO_SETTINGS = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  ...asVariables({ 'core.attributesFile': '/dev/null' }, 0),
};

/** Settings go through the environment, where other users cannot read them. */
function asVariables(settings: Record<string, string>, first: number): Record<string, string> {
  const entries = Object.entries(settings);
  const variables = entries.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { GIT_CONFIG_COUNT: String(first + entries.length), ...Object.fromEntries(variables) };
}

/** Git's own rule: with a colon before any slash it is a URL or host:path. */
export const isRemote = (url: string): boolean => /^[^/]*:/.test(url);

/** Belay's own bare copy of a repository. The URL is never stored in it, since it may hold a credential. */
export class Mirror {
  readonly id: string;
  readonly gitDir: string;
  /** Whatever moves refs takes turns. */
  readonly writers = new Serial();
  private ready = false;
  private fetches = 0;

  constructor(
    readonly url: string,
    folder: string,
    /** The Authorization header, if git has no credentials of its own. */
    private readonly authorization?: () => Promise<string>,
  ) {
    // A rotated token must not make it another repository.
    const place = url.replace(/\/\/[^/]*@/, '//');
    this.id = createHash('sha256').update(place).digest('hex').slice(0, 12);
    this.gitDir = join(folder, `${this.id}.git`);
  }

  /** Another copy of the same repository. */
  copyIn = (folder: string): Mirror => new Mirror(this.url, folder, this.authorization);

  git(args: string[], options?: GitOptions): Promise<Buffer> {
    return git(this.gitDir, args, { ...options, env: { ...NO_SETTINGS, ...options?.env } });
  }

  async text(args: string[], options?: GitOptions): Promise<string> {
    return (await this.git(args, options)).toString().trimEnd();
  }

  /** Call in the writers' turn. */
  async fetch(refs: string[], signal?: AbortSignal): Promise<void> {
    if (!this.ready) await this.prepare();
    const refspecs = refs.map((ref) => `+${ref}:${ref}`);
    // Nothing is ever pruned, so a verified commit survives a force-push.
    const env = await this.remoteEnv({
      'gc.pruneExpire': 'never',
      'gc.autoDetach': 'false',
      'maintenance.autoDetach': 'false',
    });
    this.ready = false;
    await git(
      this.gitDir,
      [
        'fetch',
        '--quiet',
        '--prune',
        '--no-tags',
        '--update-shallow',
        '--no-write-fetch-head',
        ...(this.fetches++ % TIDY_EVERY === 0 ? [] : ['--no-auto-gc']),
        '--',
        this.url,
        ...refspecs,
      ],
      {
        signal,
        env,
      },
    );
    this.ready = true;
  }

  /** A repository on this machine can be asked without starting git. False says only that git must be asked. */
  async isStillAt(ref: string, commit: string): Promise<boolean> {
    if (isRemote(this.url) || !this.ready) return false;
    const read = (...folder: string[]) => readFile(join(this.url, ...folder, ref), 'utf8');
    const tip = await read('.git').catch(() => read().catch(() => ''));
    return tip.trim() === commit;
  }

  /** Never forced, except over the commit `replacing`. */
  push(commit: string, ref: string, signal: AbortSignal, replacing?: string): Promise<void> {
    return this.pushWith(replacing ? [`--force-with-lease=${ref}:${replacing}`] : [], `${commit}:${ref}`, signal);
  }

  /** Throws unless the far end lets us in to write. Nothing is sent. */
  tryPush(commit: string, signal: AbortSignal): Promise<void> {
    return this.pushWith(['--dry-run', '--no-verify'], `${commit}:refs/heads/belay-dry-run`, signal);
  }

  private async pushWith(flags: string[], refspec: string, signal: AbortSignal): Promise<void> {
    const servesItself = !isRemote(this.url) || this.url.startsWith('file:');
    const options = { signal, servesItself, env: await this.remoteEnv() };
    await git(this.gitDir, ['push', '--quiet', '--no-follow-tags', ...flags, '--', this.url, refspec], options);
  }

  /** After any that the user gives in the same way, as CI systems do with their credentials. */
  private async remoteEnv(settings: Record<string, string> = {}): Promise<Record<string, string>> {
    const header = this.authorization && {
      [`http.${this.url}.extraHeader`]: `Authorization: ${await this.authorization()}`,
    };
    return asVariables({ ...settings, ...header }, Number(process.env.GIT_CONFIG_COUNT ?? 0));
  }

  /** A git that was killed leaves its locks behind. */
  private async prepare(): Promise<void> {
    await mkdir(this.gitDir, { recursive: true });
    const files = await readdir(this.gitDir);
    if (files.includes('refs'))
      files.push(...(await readdir(join(this.gitDir, 'refs'), { recursive: true })).map((file) => join('refs', file)));
    await Promise.all(
      files.filter((file) => file.endsWith('.lock')).map((file) => rm(join(this.gitDir, file), { force: true })),
    );
    if (!files.includes('objects')) await this.git(['init', '--quiet', '--bare', '--template=']);
  }
}
