// Which folders outside the system's a coding agent must read in order to run the programs on PATH.
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { isInside } from '../process/file-view.ts';
import { findProgram } from '../process/programs.ts';

/** What stands beside a `bin` folder and holds no login. */
const BESIDE_BIN = ['lib', 'lib64', 'libexec', 'include', 'versions', 'pkg', 'src'];
/** A virtual environment, Go, pyenv and rbenv are known by these. Each needs files in its root, so all of that is opened. */
const ROOT_FILES = ['pyvenv.cfg', 'go.env', 'libexec/pyenv', 'libexec/rbenv'];

const rustupHome = () => process.env.RUSTUP_HOME ?? join(homedir(), '.rustup');

/** The `cargo` on PATH would look for its compilers below the scratch home. */
export const toolchainVariables = (): Record<string, string> =>
  existsSync(rustupHome()) ? { RUSTUP_HOME: rustupHome() } : {};

/** The program that a command starts with, if it is to be found on PATH. */
export const programOf = (command = ''): string | undefined => /^[\w.-]+(?=\s|$)/.exec(command)?.[0];

/** A package needs its neighbours in node_modules. */
const homeOf = (program: string): string => /^.*?\/node_modules(?=\/)/.exec(program)?.[0] ?? dirname(program);

function beside(folder: string): string[] {
  const [name, root] = [basename(folder), dirname(folder)];
  if (name === '.bin') return [root];
  if (!['bin', 'shims'].includes(name) || root === homedir()) return [];
  return ROOT_FILES.some((file) => existsSync(join(root, file))) ? [root] : BESIDE_BIN.map((each) => join(root, each));
}

/** `programs` are names on PATH, or absolute paths, and may be links that lead elsewhere. `more` are the owner's own. */
export function toolchain(programs: string[], more: string[]): string[] {
  const home = homedir();
  const onPath = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
  const found = programs.flatMap((name) => (isAbsolute(name) ? name : (findProgram(name, process.env.PATH) ?? [])));
  const folders = [...onPath, ...found.filter((path) => existsSync(path)).map((path) => homeOf(realpathSync(path)))];
  const isTooWide = (folder: string) => folder === home || folder === '/tmp' || isInside(home, folder);
  return [
    ...[...folders, ...folders.flatMap(beside), rustupHome()].filter((folder) => !isTooWide(folder)),
    ...more.map((path) => path.replace(/^~/, () => home)),
  ];
}
