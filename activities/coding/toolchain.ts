// Which folders outside the system's a coding agent must read in order to run the programs on PATH.
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { isInside } from '../process/file-view.ts';
import { findProgram } from '../process/programs.ts';

/** What stands beside a `bin` folder and holds no login. */
const BESIDE_BIN = ['lib', 'lib64', 'libexec', 'include', 'versions', 'pkg', 'src'];

/** A package needs its neighbours in node_modules. */
const homeOf = (program: string): string => /^.*?\/node_modules(?=\/)/.exec(program)?.[0] ?? dirname(program);

/** `programs` are names on PATH, or absolute paths. `more` are the owner's own. */
export function toolchain(programs: string[], more: string[]): string[] {
  const home = homedir();
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
  const beside = (folder: string) =>
    basename(folder) === '.bin'
      ? [dirname(folder)]
      : ['bin', 'shims'].includes(basename(folder)) && dirname(folder) !== home
        ? BESIDE_BIN.map((name) => join(dirname(folder), name))
        : [];
  const found = programs.flatMap((name) => (isAbsolute(name) ? name : (findProgram(name, process.env.PATH) ?? [])));
  const homes = found.filter((path) => existsSync(path)).map((path) => homeOf(realpathSync(path)));
  const isTooWide = (folder: string) => folder === home || folder === '/tmp' || isInside(home, folder);
  return [
    ...[...folders, ...folders.flatMap(beside), ...homes].filter((folder) => !isTooWide(folder)),
    ...more.map((path) => path.replace(/^~/, () => home)),
  ];
}
