// What a change does to the tests, or to whatever runs them, that needs a person's leave.
import { posix } from 'node:path';
import type { Job } from '../domain/board.ts';
import type { TestResult } from '../domain/tests.ts';
import { clip } from '../domain/text.ts';
import { CI_FILES, filesRunBy, matcher } from './judges.ts';

type Change = { path: string; before?: string; after?: string };
type Judging = Pick<Job, 'check' | 'setup' | 'protect'>;

const TEST_FILE = /(^|\/)(tests?|specs?|__tests__)\/|(^|[/._-])(tests?|specs?)[._-][^/]*$|[a-z]Tests?\.\w+$/;
const SOURCE_FILE = /\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|cs|php|exs?|swift|scala|sh|bats|c|cc|cpp)$/;
const RUNNER_FILES = [
  '**/{jest,vitest,playwright,cypress}.config.*',
  '**/vitest.workspace.*',
  '**/{.mocharc*,.rspec,.npmrc,conftest.py,pytest.ini,.pytest.ini,tox.ini,phpunit.xml*}',
  'belay.yaml',
  'policy.yaml',
];

/** Files of which only a part sets up the test runner. */
const RUNNER_PARTS: [file: RegExp, part: RegExp][] = [
  [/(^|\/)(pyproject\.toml|setup\.cfg)$/, /^\[tool[.:]pytest.*(\n(?!\[).*)*/gm],
  [/(^|\/)vite\.config\.\w+$/, /\btest\s*:[\s\S]*/g],
];

/** In each, the last group that matched is the test's name. */
const DECLARATIONS = [
  /^[ \t]*(?:await\s+)?(?:\w+\.)?[xf]?(?:test|it|specify)(?:\.\w+)*(?:\([^\n]{0,200}\)(?=\())?[( ]\s*(?:'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`)/gm,
  /^[ \t]*(?:async\s+)?(?:def|func|(?:public\s+)?function)\s+([Tt]est\w*)/gm,
  /^[ \t]*(?:#\[(?:\w+::)?test\b|@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)[\s\S]{0,300}?\b(?:fn|fun|void|Task)\s+(\w+)/gm,
];
const SKIP =
  /\b(?:test|it|describe|suite|context)(?:\.\w+)*\.(?:skip|skipIf|runIf|only|todo|fixme|fails|failing)\b|^[ \t]*(?:x(?:it|test|describe)|f(?:it|describe))\s*[( ]\s*['"`]|[{,]\s*(?:skip|todo|only)\s*:\s*(?:true|['"`])|\b(?:t|this|ctx|context)\.(?:skip|Skip(?:f|Now)?)\(|\b(?:pytest|unittest)\.(?:mark\.)?(?:skip|xfail|expectedFailure)|\bself\.skipTest\(|#\[ignore\b|@(?:Disabled|Ignore|skip)\b|\bmarkTestSkipped\(|^\/\/go:build ignore/gm;
const BLOCK_COMMENT = /^[ \t]*(?:\/\*[\s\S]*?\*\/|"""[\s\S]*?""")/gm;

const isTest = (path: string): boolean => SOURCE_FILE.test(path) && (TEST_FILE.test(path) || path.endsWith('.rs'));
const code = (text = ''): string => text.replace(BLOCK_COMMENT, '');
const skipsIn = (text?: string): number => code(text).match(SKIP)?.length ?? 0;

const testsIn = (text?: string): string[] =>
  DECLARATIONS.flatMap((pattern) => [...code(text).matchAll(pattern)].map((match) => match.findLast(Boolean) ?? ''));

/** `manifest` is the repository's package.json before the change. */
export function tamperingIn(changes: Change[], job: Judging, manifest = ''): string[] {
  return [...removals(changes.filter(({ path }) => isTest(path))), ...editedJudges(changes, job, manifest)];
}

/** A test that has only moved to another test file is not removed. */
function removals(files: Change[]): string[] {
  const left = new Map<string, number>();
  for (const name of files.flatMap(({ after }) => testsIn(after))) left.set(name, (left.get(name) ?? 0) + 1);
  const isStillThere = (name: string) => {
    left.set(name, (left.get(name) ?? 0) - 1);
    return (left.get(name) as number) >= 0;
  };
  return files.flatMap(({ path, before, after }) => {
    const had = testsIn(before);
    const origin = before ?? files.find((other) => other.after === undefined && other.before === after)?.before;
    const isMoved = files.some((other) => other.before === undefined && other.after === before);
    const isLost = after === undefined && had.length === 0 && TEST_FILE.test(path) && !isMoved;
    return [
      ...had.filter((name) => !isStillThere(name)).map((name) => `removes the test "${clip(name, 100)}" from ${path}`),
      ...(isLost ? [`removes ${path}`] : []),
      ...(skipsIn(after) > skipsIn(origin) ? [`skips tests in ${path}`] : []),
    ];
  });
}

function editedJudges(changes: Change[], { check, setup = '', protect }: Judging, manifest: string) {
  const lines = [setup, check, ...testSettings(manifest, check).scripts.map(([, line]) => line)];
  const named = new Set(lines.flatMap((line) => filesRunBy(line, '.')));
  const isListed = matcher([...CI_FILES, ...RUNNER_FILES, ...protect]);
  return changes.flatMap(({ path, before, after }) => {
    const differs = (partOf: (text?: string) => unknown) =>
      JSON.stringify(partOf(before)) !== JSON.stringify(partOf(after));
    // Whether or not the check names it, since a script or a Makefile may lead there.
    if (posix.basename(path) === 'package.json' && !isListed(path))
      return before !== undefined && differs((text) => testSettings(text, check))
        ? `edits the test scripts of ${path}`
        : [];
    const [, part] = RUNNER_PARTS.find(([file]) => file.test(path)) ?? [];
    if (part && differs((text) => text?.match(part)?.map((each) => each.trim())))
      return `edits the test settings of ${path}`;
    // A test file that the command names may grow. What it loses is found above.
    const isJudge = named.has(path) && !(isTest(path) && testsIn(before).length > 0);
    return isJudge || isListed(path) ? `edits ${path}, which judges the work` : [];
  });
}

/** The scripts that the check can reach, with their hooks, and the settings of test runners. */
function testSettings(text = '', check: string): { scripts: [name: string, line: string][]; runners: unknown } {
  try {
    const { scripts = {}, jest, mocha, ava } = JSON.parse(text);
    const reached = new Set(['test', 'install', 'prepare', ...check.split(/[\s;&|'"]+/)]);
    for (const name of reached) {
      for (const hook of [`pre${name}`, `post${name}`]) if (Object.hasOwn(scripts, hook)) reached.add(hook);
      if (Object.hasOwn(scripts, name)) for (const word of String(scripts[name]).split(/[\s;&|'"]+/)) reached.add(word);
    }
    const used = [...reached].filter((name) => Object.hasOwn(scripts, name)).sort();
    return { scripts: used.map((name) => [name, String(scripts[name])]), runners: [jest, mocha, ava] };
  } catch {
    return { scripts: [], runners: text };
  }
}

/** By the test runner's own reports, which no trick in the source can get around. */
export function testsLost(before: TestResult[], after: TestResult[]): string[] {
  const ran = (tests: TestResult[]) => tests.filter(({ outcome }) => outcome !== 'skipped').map(({ name }) => name);
  const still = new Set(ran(after));
  return ran(before).flatMap((name) => (still.has(name) ? [] : `no longer runs the test "${clip(name, 100)}"`));
}
