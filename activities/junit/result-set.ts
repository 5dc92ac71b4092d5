import { InputError } from '../../domain/errors.ts';
import type { TestResult } from '../../domain/tests.ts';

const MAX_TESTS = 1_000_000;
/** Names and messages are held in memory, and one long suite name is repeated in each of its tests. */
const MAX_CHARACTERS = 256_000_000;
/** One large Map would stall the event loop each time it doubled. */
const SHARDS = 64;

const PRECEDENCE = { skipped: 0, passed: 1, failed: 2 };

/** One result per name, in order of first appearance. A failure is never hidden by a pass of the same name. */
export class ResultSet {
  readonly tests: TestResult[] = [];
  readonly #indexes: Map<string, number>[] = [];
  #characters = 0;

  add(result: TestResult, file: string): void {
    const indexes = this.#indexesFor(result.name);
    const index = indexes.get(result.name) ?? this.tests.length;
    const earlier = this.tests[index];
    this.tests[index] = earlier ? merge(earlier, result) : result;
    indexes.set(result.name, index);
    this.#characters += result.name.length + (result.message?.length ?? 0);
    if (this.tests.length > MAX_TESTS || this.#characters > MAX_CHARACTERS) {
      const limit = `${MAX_TESTS} tests, or ${MAX_CHARACTERS} characters of names and messages`;
      throw new InputError(`${file}: the reports pass the limit of ${limit}. Run fewer tests in this check.`);
    }
  }

  #indexesFor(name: string): Map<string, number> {
    let sum = 0;
    for (let at = 0; at < name.length; at++) sum += name.charCodeAt(at);
    this.#indexes[sum % SHARDS] ??= new Map();
    return this.#indexes[sum % SHARDS] as Map<string, number>;
  }
}

function merge(earlier: TestResult, later: TestResult): TestResult {
  if (earlier.outcome !== later.outcome)
    return PRECEDENCE[later.outcome] > PRECEDENCE[earlier.outcome] ? later : earlier;
  const failedAttempts = (earlier.failedAttempts ?? 0) + (later.failedAttempts ?? 0);
  return { ...later, ...earlier, ...(failedAttempts > 0 && { failedAttempts }) };
}
