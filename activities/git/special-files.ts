import { chmod, readdir, unlink } from 'node:fs/promises';

const SLASH = Buffer.from('/');

/** Git neither lists nor cleans a pipe or a socket, and waits for ever on a pipe that is named like one of its own files. */
export async function removeSpecialFiles(folder: string | Buffer): Promise<void> {
  const despiteMode = <T>(job: () => Promise<T>) => job().catch(() => chmod(folder, 0o755).then(job));
  // As bytes, since a name need not be UTF-8.
  const entries = await despiteMode(() => readdir(folder, { withFileTypes: true, encoding: 'buffer' }));
  const others = entries.filter((entry) => !entry.isFile() && !entry.isSymbolicLink());
  await Promise.all(
    others.map((entry) => {
      const path = Buffer.concat([Buffer.from(folder), SLASH, entry.name]);
      return entry.isDirectory() ? removeSpecialFiles(path) : despiteMode(() => unlink(path));
    }),
  );
}
