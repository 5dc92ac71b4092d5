import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const FOLDER = process.env.BELAY_DATA ?? join(import.meta.dirname, '../../shared/data');

/** The lines of a public data set that is kept outside the project, or nothing if it is not there. */
export function publicLines(name) {
  const file = join(FOLDER, name);
  if (existsSync(file)) return readFileSync(file, 'utf8').trim().split(/\r?\n/);
  console.log(
    `Skipped: ${name} was not found. docs/judgement.md says where it comes from; set BELAY_DATA to its folder.\n`,
  );
  return undefined;
}
