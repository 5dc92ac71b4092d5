// The folder through which one session hands files to the next, and to Belay.
import { lstat, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const MOST_FILES = 20;
const MOST_BYTES = 256 * 1024;

/** Only into a folder that was emptied after the agent last had it. */
export async function writeFiles(folder: string, files: Record<string, string>): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content, { flag: 'wx', mode: 0o600 });
  }
}

/** Call it when the agent's processes are gone. No link is followed, and the smallest files come first. */
export async function readHandoff(folder: string, log: (text: string) => void): Promise<Record<string, string>> {
  if (!(await lstat(folder).catch(() => undefined))?.isDirectory()) return {};
  const entries = (await readdir(folder, { withFileTypes: true })).filter((entry) => entry.isFile());
  const sized = await Promise.all(entries.map(async ({ name }) => ({ name, ...(await lstat(join(folder, name))) })));
  const files: [string, string][] = [];
  let bytes = 0;
  for (const { name, size } of sized.sort((a, b) => a.size - b.size)) {
    bytes += size;
    if (files.length < MOST_FILES && bytes <= MOST_BYTES)
      files.push([name, await readFile(join(folder, name), 'utf8')]);
    else log(`[Belay] ${name} is not handed on: the limit is ${MOST_FILES} files and ${MOST_BYTES / 1024} KiB\n`);
  }
  return Object.fromEntries(files);
}
