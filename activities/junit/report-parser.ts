import type { TestResult } from '../../domain/tests.ts';
import { type Attributes, failureMessage, nameTest } from './naming.ts';
import { KEPT_CHARACTERS, XmlStream } from './xml-stream.ts';

const MAX_DEPTH = 100;

const SUITES = new Set(['testsuites', 'testsuite']);
const FAILURES = new Set(['failure', 'error', 'rerunFailure', 'rerunError']);
const RETRIED_FAILURES = new Set(['flakyFailure', 'flakyError']);
const SWITCHED_OFF = /^(?:disabled|not[ _-]?run)$/i;
const SKIPPED = /^(?:skip|skipped|ignored|pending|suppressed)$/i;
const FAILED = /^(?:fail|failed|failure|error|errored|broken|timeout|timedout)$/i;

/** An open suite or testcase, and what its own children have said. */
interface Scope {
  isSuite: boolean;
  depth: number;
  attributes: Attributes;
  failures: number;
  retriedFailures: number;
  skipped: boolean;
  message: string;
  /** Failures already accounted for further in, to set against a suite's totals. */
  failuresWithin: number;
}

/** Turns one JUnit report, fed in chunks, into a result per testcase. */
export class ReportParser {
  readonly #xml: XmlStream;
  readonly #emit: (result: TestResult) => void;
  readonly #scopes: Scope[] = [];
  #depth = 0;
  #failure: { depth: number; attributes: Attributes; body: string } | undefined;

  constructor(file: string, emit: (result: TestResult) => void) {
    this.#emit = emit;
    this.#xml = new XmlStream(file);
    this.#xml.on('opentag', ({ name, attributes }) => this.#open(name.replace(/^.*:/, ''), attributes as Attributes));
    this.#xml.on('closetag', () => this.#close());
    this.#xml.on('text', (text) => this.#collect(text));
    this.#xml.on('cdata', (text) => this.#collect(text));
  }

  write(chunk: string): void {
    this.#xml.feed(chunk);
  }

  end(): void {
    this.#xml.close();
  }

  #open(element: string, attributes: Attributes): void {
    const depth = ++this.#depth;
    const scope = this.#scopes.at(-1);
    const isSuite = SUITES.has(element);
    if (depth > MAX_DEPTH) throw this.#xml.error(`nested past the limit of ${MAX_DEPTH} levels. Flatten the suites.`);
    if (!scope && !isSuite) {
      const cause = `the root element is <${element.slice(0, 100)}>, so this is not a JUnit report.`;
      throw this.#xml.error(`${cause} Use a JUnit reporter, or narrow the pattern to leave this file out.`);
    }
    if (isSuite || element === 'testcase') {
      const said = { failures: 0, retriedFailures: 0, skipped: false, message: '', failuresWithin: 0 };
      this.#scopes.push({ isSuite, depth, attributes, ...said });
    } else if (scope?.depth === depth - 1) {
      if (element === 'skipped') scope.skipped = true;
      else if (FAILURES.has(element)) {
        if (++scope.failures === 1) this.#failure = { depth, attributes, body: '' };
      } else if (RETRIED_FAILURES.has(element)) {
        if (++scope.retriedFailures === 1 && scope.failures === 0) this.#failure = { depth, attributes, body: '' };
      }
    }
  }

  #collect(text: string): void {
    if (this.#failure && this.#failure.body.length < KEPT_CHARACTERS) this.#failure.body += text;
  }

  #close(): void {
    const depth = this.#depth--;
    const scope = this.#scopes.at(-1);
    if (!scope) return;
    if (this.#failure?.depth === depth) {
      scope.message = failureMessage(this.#failure.attributes, this.#failure.body);
      this.#failure = undefined;
    }
    if (scope.depth !== depth) return;
    const failures = scope.isSuite ? this.#closeSuite(scope) : this.#closeTestcase(scope);
    this.#scopes.pop();
    const outer = this.#scopes.at(-1);
    if (outer) outer.failuresWithin += failures;
  }

  /** Returns how many failures of a suite's totals this testcase explains. */
  #closeTestcase(testcase: Scope): number {
    const { attributes, failures, retriedFailures, message, failuresWithin } = testcase;
    const outcome = outcomeOf(testcase);
    const { name, title } = nameTest(attributes, this.#suites());
    const result: TestResult = { name, title, outcome };
    if (message) result.message = message;
    if (outcome === 'passed' && retriedFailures > 0) result.failedAttempts = retriedFailures;
    this.#emit(result);
    return failuresWithin + (failures || Number(outcome === 'failed' || retriedFailures > 0));
  }

  /** A failure that belongs to no testcase becomes one, so that it cannot pass unseen. */
  #closeSuite({ attributes, failures, failuresWithin, message }: Scope): number {
    const shown = failures + failuresWithin;
    // Not their sum: some reporters count one failure under both.
    const claimed = Math.max(total(attributes.failures), total(attributes.errors));
    if (failures > 0) this.#emitSuiteFailure('(suite error)', message || 'The suite failed outside any test.');
    else if (claimed > shown) {
      const why = `The suite's totals count ${claimed} failed, but its testcases show ${shown}.`;
      this.#emitSuiteFailure('(unlisted failures)', why);
    }
    return Math.max(claimed, shown);
  }

  #emitSuiteFailure(name: string, message: string): void {
    this.#emit({ ...nameTest({ name }, this.#suites()), outcome: 'failed', message });
  }

  #suites(): Attributes[] {
    return this.#scopes.filter((scope) => scope.isSuite).map((scope) => scope.attributes);
  }
}

function outcomeOf({ attributes: { status = '', result = '' }, failures, skipped }: Scope): TestResult['outcome'] {
  if (SWITCHED_OFF.test(status)) return 'skipped';
  if (failures > 0 || FAILED.test(status) || FAILED.test(result)) return 'failed';
  return skipped || SKIPPED.test(status) || SKIPPED.test(result) ? 'skipped' : 'passed';
}

const total = (text = ''): number => Number.parseInt(text.replaceAll(',', ''), 10) || 0;
