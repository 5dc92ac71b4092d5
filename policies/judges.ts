// Which files of a change are special: migrations, and whatever judges the release.
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { commandsOf, type ServiceConfig } from '../domain/config.ts';

/** A plain folder name stands for everything in it. */
export const matcher = (globs: string[]): ((file: string) => boolean) =>
  picomatch(
    globs.flatMap((glob) => [glob, `${glob.replace(/\/$/, '')}/**`]),
    { dot: true },
  );

const placesByChange = new WeakMap<string[], Set<string>>();

/** Every service asks this of the same files, so most are answered from the folders that those are in. */
export function anyMatches(files: string[], globs: string[]): boolean {
  const places = placesByChange.get(files) ?? new Set(['']);
  if (!placesByChange.has(files)) {
    for (const file of files)
      for (let place = file; !places.has(place); place = place.slice(0, Math.max(0, place.lastIndexOf('/'))))
        places.add(place);
    placesByChange.set(files, places);
  }
  const fixedPartOf = (glob: string) => /^[\w.\-/]*(?=\/|$)/.exec(glob)?.[0].replace(/\/+$/, '') ?? '';
  return globs.some((glob) => glob.includes('|') || places.has(fixedPartOf(glob))) && files.some(matcher(globs));
}

const MIGRATION_FOLDER = /(^|\/)(migrations|migrate)\//i;
export const CI_FILES = [
  '.{github,gitea,forgejo}/{workflows,actions}',
  '.{ci,circleci,buildkite,woodpecker}',
  '{.gitlab-ci,azure-pipelines,bitbucket-pipelines,.drone,.woodpecker}.yml',
  'Jenkinsfile',
];
const INTERPRETER = /^(\.|source|exec|env|time|npx|(ba|da|z)?sh|node|tsx|deno|bun|python[\d.]*|ruby|perl|php|pwsh)$/;
const PACKAGE_MANAGER = /^(npm|yarn|pnpm|bun)$/;
const RECIPE_FILES: Record<string, string[]> = {
  make: ['Makefile', 'makefile', 'GNUmakefile'],
  just: ['justfile', 'Justfile'],
  task: ['Taskfile.yml', 'Taskfile.yaml'],
};

/** By default a migration counts unless it clearly belongs to another service. */
export function migrationsIn(files: string[], service: ServiceConfig, all: Iterable<ServiceConfig>): string[] {
  if (service.migrations) return files.filter(matcher(service.migrations));
  const found = files.filter((file) => MIGRATION_FOLDER.test(file));
  if (!service.paths || found.length === 0) return found;
  const isOurs = matcher(service.paths);
  const isAnyones = matcher(
    [...all].flatMap(({ paths, repository }) => (repository.url === service.repository.url && paths) || []),
  );
  return found.filter((file) => isOurs(file) || !isAnyones(file));
}

/** `packages` judge the release only through their `scripts`. */
export function judgesIn(files: string[], service: ServiceConfig): { scripts: string[]; packages: string[] } {
  const named = scriptsNamedBy(service);
  const isListed = matcher([...CI_FILES, ...service.judges]);
  const isPackage = (file: string) => posix.basename(file) === 'package.json' && !isListed(file);
  const judges = files.filter((file) => named.has(file) || isListed(file));
  return { scripts: judges.filter((file) => !isPackage(file)), packages: judges.filter(isPackage) };
}

export const linesOf = (command: object): string[] =>
  Object.entries(command).flatMap(([key, line]) =>
    ['run', 'setup', 'deploy', 'version', 'rollback', 'cancel', 'shift'].includes(key) ? String(line) : [],
  );

export function scriptsNamedBy(service: ServiceConfig): Set<string> {
  const files = commandsOf(service).flatMap((command) =>
    linesOf(command).flatMap((line) => filesRunBy(line, command.cwd ?? '.')),
  );
  return new Set(files.filter((file) => !file.startsWith('..')));
}

/** The files that a shell line starts, as against those that it only reads. */
export function filesRunBy(script: string, start: string): string[] {
  let cwd = start;
  return script.split(/[;&|\n()`{}]+/).flatMap((command) => {
    const words = (command.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/["']/g, ''));
    if (words[0] === 'cd') cwd = posix.join(cwd, words[1] ?? '.');
    // `node --check` parses the file and does not run it.
    if (words.includes('--check') && words[0] === 'node') return [];
    const isPreamble = (word: string) => /^(\w+=|-|\d+[smh]?$|(if|then|else|do|!|timeout)$)/.test(word);
    const run: string[] = [];
    for (const word of words.filter((word) => !isPreamble(word))) {
      const program = posix.basename(word);
      run.push(word, ...(Object.hasOwn(RECIPE_FILES, program) ? (RECIPE_FILES[program] as string[]) : []));
      if (PACKAGE_MANAGER.test(program)) run.push('package.json');
      if (!INTERPRETER.test(program)) break;
    }
    return run.map((file) => posix.join(cwd, file));
  });
}
