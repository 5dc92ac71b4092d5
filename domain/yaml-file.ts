import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import type { z } from 'zod';
import { InputError, messageOf } from './errors.ts';

const MAX_CHARACTERS = 2 * 1024 * 1024;
/** What copying from a page brings along, and the parser's own message does not name. */
const SLIPS: [RegExp, string][] = [
  [/^[^#\n]*:\u00a0/m, 'a non-breaking space follows the key. Retype it.'],
  [/^```/m, 'this is a Markdown code fence. Remove it.'],
];
type Path = readonly PropertyKey[];

/** A settings file whose every complaint names a line. */
export class YamlFile {
  readonly value: unknown;
  private readonly lines = new LineCounter();
  private readonly document: Document;

  constructor(
    readonly name: string,
    text: string,
  ) {
    if (text.length > MAX_CHARACTERS) throw new InputError(`${name} is larger than the limit of 2 MiB. Shorten it.`);
    if (text.includes('\0')) throw new InputError(`${name}:1: this is not UTF-8 text. Save the file as UTF-8.`);
    this.document = parseDocument(text.replace(/\r\n?/g, '\n'), {
      lineCounter: this.lines,
      merge: true,
      prettyErrors: false,
    });
    const [error] = this.document.errors;
    if (error) {
      for (const [sign, slip] of SLIPS) {
        const at = text.search(sign);
        if (at >= 0) throw new InputError(`${name}:${text.slice(0, at).split('\n').length}: ${slip}`);
      }
      const cause = error.code === 'MULTIPLE_DOCS' ? 'a second document starts here' : error.message;
      throw new InputError(`${name}:${this.lines.linePos(error.pos[0]).line}: ${cause}. Correct the YAML there.`);
    }
    try {
      this.value = this.document.toJS({ maxAliasCount: 10_000 }) ?? {};
    } catch (cause) {
      throw new InputError(`${name}: ${messageOf(cause)}. Correct that alias.`);
    }
  }

  /** Checks `value`, which stands in the file under the first of `roots` that has the faulty part. */
  parse<T>(schema: z.ZodType<T>, value: unknown = this.value, roots: Path[] = [[]]): T {
    const result = schema.safeParse(value, { reportInput: true });
    if (result.success) return result.data;
    // A misspelt key also leaves the right one missing, and the misspelling is the cause.
    const { issues } = result.error;
    const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? (issues[0] as z.core.$ZodIssue);
    const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
    throw this.complaint(path, explain(issue), roots);
  }

  complaint(path: Path, problem: string, roots: Path[] = [[]]): InputError {
    const places = roots.map((root) => ({ root, ...this.locate([...root, ...path]) }));
    const best = places.reduce((a, b) => (b.missing < a.missing ? b : a));
    const key = [...best.root, ...path].map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`));
    return new InputError(`${this.name}:${best.line}: ${key.join('').replace(/^\./, '') || 'the file'} ${problem}`);
  }

  private locate(path: Path): { line: number; missing: number } {
    for (let depth = path.length; depth > 0; depth--) {
      const parent = this.document.getIn(path.slice(0, depth - 1), true);
      const node = isMap(parent)
        ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path[depth - 1])?.key
        : this.document.getIn(path.slice(0, depth), true);
      if (isNode(node) && node.range) {
        return { line: this.lines.linePos(node.range[0]).line, missing: path.length - depth };
      }
    }
    return { line: 1, missing: path.length };
  }
}

const SHAPES: Record<string, string> = {
  object: 'a map of keys',
  record: 'a map of keys',
  array: 'a list, such as [a, b]',
  string: 'text (put it in quotes)',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

function explain(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined && issue.code !== 'custom') return 'is missing. Add it.';
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${SHAPES[issue.expected] ?? issue.expected}.`;
    case 'invalid_value':
      return `is ${JSON.stringify(issue.input)}. Use one of: ${issue.values.join(', ')}.`;
    case 'too_small':
      return issue.origin === 'number'
        ? `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}.`
        : 'is empty. Fill it in.';
    case 'invalid_key':
      return explain(issue.issues[0] as z.core.$ZodIssue);
    default:
      return issue.message;
  }
}
