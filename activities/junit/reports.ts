import { constants } from 'node:fs';
import { lstat, open, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../domain/errors.ts';
import type { TestResult } from '../../domain/tests.ts';
import { matchingEntries, unusable } from './report-files.ts';
import { ReportParser } from './report-parser.ts';
import { ResultSet } from './result-set.ts';

const MAX_FILES = 20_000;
const MAX_TOTAL_BYTES = 256 * 2 ** 20;
/** Small enough to parse in about a millisecond, between turns of the event loop. */
const CHUNK_BYTES = 16 * 1024;

/** Clears the way for a test command. A matching symlink is itself removed, so nothing gets written through it. */
export async function removeReports(directory: string, pattern: string): Promise<void> {
  const paths = [];
  for await (const { path } of matchingEntries(directory, pattern)) paths.push(path);
  for (const path of paths) await unlink(join(directory, path)).catch(unusable(path));
}

/** Reads every report that `pattern` matches, with one result per test name. */
export async function readReports(
  directory: string,
  pattern: string,
  signal: AbortSignal,
): Promise<{ files: number; tests: TestResult[] }> {
  signal.throwIfAborted();
  const reports = await listReports(directory, pattern, signal);
  const results = new ResultSet();
  for (const { path, bytes } of reports) {
    const parser = new ReportParser(path, (result) => results.add(result, path));
    for await (const chunk of chunksOf(directory, path, bytes)) {
      signal.throwIfAborted();
      parser.write(chunk);
    }
    parser.end();
  }
  return { files: reports.length, tests: results.tests };
}

/** Checks the limits before anything is parsed. */
async function listReports(directory: string, pattern: string, signal: AbortSignal) {
  const reports: { path: string; bytes: number }[] = [];
  let totalBytes = 0;
  for await (const { path, isRegularFile } of matchingEntries(directory, pattern, signal)) {
    if (!isRegularFile) continue;
    const { size } = await lstat(join(directory, path)).catch(unusable(path));
    totalBytes += size;
    if (size === 0) {
      throw new InputError(`${path}:1: the report is empty. Check that the test command finishes writing it.`);
    }
    if (totalBytes > MAX_TOTAL_BYTES) {
      const limit = `${MAX_TOTAL_BYTES / 2 ** 20} MiB`;
      throw new InputError(`${path}:1: the reports pass the limit of ${limit} in all. Leave test output out of them.`);
    }
    if (reports.push({ path, bytes: size }) > MAX_FILES) {
      throw new InputError(`${pattern}: matches over ${MAX_FILES} files, the limit. Narrow it, or merge the reports.`);
    }
  }
  return reports.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Holds even if the file has grown, or been swapped for a symlink or a FIFO, since it was listed. */
async function* chunksOf(directory: string, path: string, bytes: number): AsyncGenerator<string> {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const file = await open(join(directory, path), flags).catch(unusable(path));
  try {
    if (!(await file.stat()).isFile()) return;
    yield* file.createReadStream({ encoding: 'utf8', end: bytes - 1, highWaterMark: CHUNK_BYTES, autoClose: false });
  } finally {
    await file.close();
  }
}
