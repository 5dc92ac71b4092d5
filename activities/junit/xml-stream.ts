import { SaxesParser } from 'saxes';
import { InputError } from '../../domain/errors.ts';

/** Of any one text or attribute, at least this much is kept. */
export const KEPT_CHARACTERS = 8192;
const MAX_ATTRIBUTES = 1000;
const CHARACTER_REFERENCE = /^#(?:x[\da-f]+|\d+)$/i;

/** What real reporters get wrong without putting the structure in doubt. saxes has no error codes. */
const HARMLESS = new Set([
  'disallowed character.',
  'the string "]]>" is disallowed in char data.',
  'an XML declaration must be at the start of the document.',
]);

/** Private to saxes, which has no public way to bound what it collects or to accept a forbidden character. */
interface Internals {
  text: string;
  name: string;
  entity: string;
  piTarget: string;
  attribList: unknown[];
  parseEntity(entity: string): string;
}

/** saxes, made tolerant of terminal output and bounded in memory. It never reads a DTD, so it expands no entity. */
export class XmlStream extends SaxesParser {
  readonly #file: string;

  constructor(file: string) {
    super();
    this.#file = file;
    const internals = this as unknown as Internals;
    const parseEntity = internals.parseEntity.bind(this);
    // Reporters escape what XML forbids outright: the `&#27;` of a colour code, NUL, each half of an emoji.
    internals.parseEntity = (entity) => {
      const code = CHARACTER_REFERENCE.test(entity) ? Number(entity.replace('#', '0')) : Number.NaN;
      return code <= 0x10ffff ? String.fromCodePoint(code) : parseEntity(entity);
    };
  }

  feed(chunk: string): void {
    if (this.position === 0 && /^\uFFFD{0,2}\0?.\0/s.test(chunk)) {
      throw this.error('this is not UTF-8 text. Have the reporter write UTF-8.');
    }
    this.write(chunk);
    const pending = this as unknown as Internals;
    if (pending.text.length > KEPT_CHARACTERS) pending.text = pending.text.slice(0, KEPT_CHARACTERS);
    if (pending.entity.length > KEPT_CHARACTERS) this.fail('an "&" on or above this line is not escaped');
    if (pending.name.length + pending.piTarget.length > KEPT_CHARACTERS) this.fail('a name does not end');
    if (pending.attribList.length > MAX_ATTRIBUTES) this.fail(`an element has over ${MAX_ATTRIBUTES} attributes`);
  }

  override fail(problem: string): this {
    if (HARMLESS.has(problem)) return this;
    throw this.error(
      `malformed XML: ${problem.slice(0, 200).replace(/\.$/, '')}. ` +
        'Check that the test command finishes writing its report, and that nothing else writes to the file.',
    );
  }

  error(message: string): InputError {
    return new InputError(`${this.#file}:${this.line}: ${message}`);
  }
}
