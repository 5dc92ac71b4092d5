import { opendir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import picomatch from 'picomatch';
import { InputError } from '../../domain/errors.ts';

const MAX_ENTRIES_SEARCHED = 2_000_000;

export type Match = { path: string; isRegularFile: boolean };

/**
 * Everything but folders that `pattern` matches, relative to `directory`.
 * Glob libraries go straight to a pattern's fixed prefix, through any symlink in it; this descends from the top.
 */
export async function* matchingEntries(
  directory: string,
  pattern: string,
  signal?: AbortSignal,
): AsyncGenerator<Match> {
  const glob = checkedGlob(pattern);
  const matches = picomatch(glob, { dot: true });
  const mayHoldMatches = folderFilter(glob);
  const folders = [''];
  let searched = 0;
  for (let folder = folders.pop(); folder !== undefined; folder = folders.pop()) {
    const entries = await opendir(join(directory, folder), { bufferSize: 256 }).catch(unusable(folder || '.'));
    for await (const entry of entries) {
      signal?.throwIfAborted();
      if (++searched > MAX_ENTRIES_SEARCHED) {
        throw new InputError(
          `${pattern}: searched ${MAX_ENTRIES_SEARCHED} paths, the limit. Name the reports' folder.`,
        );
      }
      if (entry.name === '.git') continue;
      const path = folder ? `${folder}/${entry.name}` : entry.name;
      if (entry.isDirectory()) {
        if (mayHoldMatches(path)) folders.push(path);
      } else if (matches(path)) yield { path, isRegularFile: entry.isFile() };
    }
  }
}

/** Turns the system's refusal of a path into an error that names it as the user knows it. */
export const unusable =
  (path: string) =>
  (error: NodeJS.ErrnoException): never => {
    throw new InputError(`${path}: cannot be accessed (${error.code}). Check its permissions, or narrow the pattern.`);
  };

function checkedGlob(pattern: string): string {
  const glob = posix.normalize(pattern);
  if (glob === '.' || /^[/!]/.test(glob) || pattern.split('/').includes('..')) {
    throw new InputError(`"${pattern}" is not a pattern of files inside the checkout. Write one like reports/*.xml.`);
  }
  return glob;
}

function folderFilter(glob: string): (folder: string) => boolean {
  const { base } = picomatch.scan(glob, { unescape: true });
  const maxDepth = glob.includes('**') ? Number.POSITIVE_INFINITY : glob.split('/').length - 1;
  const prefix = base ? `${base}/` : '';
  return (folder) =>
    folder.split('/').length <= maxDepth && (prefix.startsWith(`${folder}/`) || `${folder}/`.startsWith(prefix));
}
