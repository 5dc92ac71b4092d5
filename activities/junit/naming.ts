import { stripVTControlCharacters } from 'node:util';
import { KEPT_CHARACTERS } from './xml-stream.ts';

const MAX_NAME_LENGTH = 2000;
const MAX_MESSAGE_LENGTH = 500;
const SCRIPT_FILE = /\.[cm]?[jt]sx?$/;

export type Attributes = Record<string, string | undefined>;

/**
 * Names a testcase from its own attributes and its suites', outermost first.
 * Never from what else the report holds: a rerun of one test must name it the same.
 */
export function nameTest(testcase: Attributes, suites: Attributes[]): { name: string; title: string } {
  const title = oneLine(testcase.name) || '(unnamed)';
  const group = oneLine(groupOf(testcase, suites));
  const project = oneLine(playwrightProject(testcase, suites));
  // jest-junit and mocha-junit-reporter fill classname with all or part of the name.
  const isRedundant = !group || title === group || title.endsWith(` ${group}`);
  const name = isRedundant ? title : `${group}::${title}`;
  return { name: project ? `[${project}] ${name}` : name, title };
}

function groupOf({ classname }: Attributes, suites: Attributes[]): string | undefined {
  // Node's runner calls every class "test", and nests a suite for each describe().
  if (classname === 'test') return suites.flatMap((suite, depth) => (depth > 0 && suite.name) || []).join(' > ');
  return classname?.trim() || suites.at(-1)?.name;
}

/** Playwright puts its project in `hostname`. Everyone else puts a machine there, which a rerun may not share. */
function playwrightProject({ classname = '' }: Attributes, [root, suite]: Attributes[]): string | undefined {
  const isPlaywright = root?.id !== undefined && suite?.name === classname && SCRIPT_FILE.test(classname);
  return isPlaywright ? suite.hostname : undefined;
}

/** Joins a failure's message and body, since tools differ on which of them says anything. */
export function failureMessage({ message = '', type = '' }: Attributes, body: string): string {
  const [headline, detail] = [printable(message), printable(body)];
  const isGeneric = /^(?:\w+ )?(?:failed|failure|error)?\.?$/i.test(headline);
  const text = isGeneric && detail ? (headline ? `${headline}: ${detail}` : detail) : headline || printable(type);
  return cap(text, MAX_MESSAGE_LENGTH);
}

/** Names go into a file of one name a line. */
const oneLine = (text = ''): string => cap(printable(text).replace(/[\n\t]+/g, ' '), MAX_NAME_LENGTH);

const printable = (text: string): string =>
  stripVTControlCharacters(text.slice(0, KEPT_CHARACTERS))
    .replace(/[^\P{Cc}\n\t]/gu, '')
    .trim();

// The copy matters: a slice would keep the whole chunk of XML it came from in memory.
const cap = (text: string, length: number): string =>
  Buffer.from(text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}$/u, '')}…` : text).toString();
