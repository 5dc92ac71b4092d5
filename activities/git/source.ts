export interface Commit {
  sha: string;
  title: string;
  author: string;
  email: string;
  /** For Belay's own manifest commits: the action that made it. */
  action?: string;
}

export interface FileEdit {
  path: string;
  title: string;
  /** A new branch to push to, leaving this one as it is. */
  onto?: string;
  /** Recorded in the commit, which marks it as Belay's own. */
  action: string;
  /** The new content, from the branch as it is now. It is called again if someone else pushes first. */
  edit(head: string): Promise<Uint8Array>;
}

/** One branch of one repository. */
export interface Source {
  /** The same for the same repository and branch, and free of credentials. */
  id: string;
  /** The branch's tip. With `everything`, other branches and tags are fetched too. */
  fetch(signal?: AbortSignal, everything?: boolean): Promise<string>;
  /** The tip as last fetched. */
  head(signal?: AbortSignal): Promise<string>;
  resolve(ref: string, signal?: AbortSignal): Promise<string | undefined>;
  /** A commit is its own ancestor. One that is unknown here is nobody's. */
  isAncestor(older: string, newer: string, signal?: AbortSignal): Promise<boolean>;
  /** Newest first. */
  log(
    range: { from?: string; to: string; path?: string; mainLine?: boolean; most: number },
    signal?: AbortSignal,
  ): Promise<Commit[]>;
  /** The commits of the main line that change such a file. */
  commitsTouching(
    from: string,
    to: string,
    matches: (file: string) => boolean,
    signal?: AbortSignal,
  ): Promise<string[]>;
  /** Without `from`, every file. */
  changedFiles(from: string | undefined, to: string, signal?: AbortSignal): Promise<string[]>;
  /** A unified diff, of one path if given. */
  diff(range: { from: string; to: string; path?: string }, signal?: AbortSignal): Promise<string>;
  /** Only a regular file has content. */
  read(commit: string, path: string, signal?: AbortSignal): Promise<Uint8Array | undefined>;
  /** The commit that was pushed, or nothing if the file was right already. */
  commitFile(edit: FileEdit, signal: AbortSignal): Promise<string | undefined>;
}
