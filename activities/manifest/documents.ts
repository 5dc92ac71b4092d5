import { Composer, type CST, Lexer, Parser, type YAMLError } from 'yaml';
import { type Field, FieldBuilder, MAX_DEPTH, templateError } from './fields.ts';
import type { ManifestText } from './manifest-text.ts';

/** Bounds memory, which follows the number of tokens rather than of bytes. */
const MAX_TOKENS_PER_DOCUMENT = 2_000_000;

export interface ManifestDocument {
  /** Counted from 1, empty documents included. */
  number: number;
  root: Field;
  /** Its part of the text, which parses by itself. */
  start: number;
  end: number;
}

/** Parses one document at a time, so the caller can let go of those it has no use for. */
export function* parseDocuments(manifest: ManifestText): Generator<ManifestDocument> {
  const builder = new FieldBuilder(manifest);
  let number = 0;
  let start = 0;
  for (const document of new Composer({ uniqueKeys: false }).compose(tokens(manifest), true, manifest.text.length)) {
    const [error] = document.errors;
    if (error) throw syntaxError(manifest, error);
    const end = document.range[2];
    yield { number: ++number, root: builder.document(document.contents), start, end };
    start = end;
  }
}

function* tokens(manifest: ManifestText): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new Lexer().lex(manifest.text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'error') throw syntaxError(manifest, { pos: [token.offset, 0], message: token.message });
      if (token.type === 'document') count = 0;
      yield token;
    }
    if (parser.stack.length > MAX_DEPTH) {
      throw manifest.error(parser.offset, `nested past the limit of ${MAX_DEPTH} levels. Check the syntax above.`);
    }
    if (++count > MAX_TOKENS_PER_DOCUMENT) {
      const limit = `${MAX_TOKENS_PER_DOCUMENT} YAML tokens`;
      throw manifest.error(parser.offset, `this document is past the limit of ${limit}. Split it into several.`);
    }
  }
  yield* parser.end();
}

/** Common causes whose own parser message would mislead. */
const SLIPS: [RegExp, string][] = [
  [/\r[^\n]/, 'lines end in a bare CR. Save the file with LF or CRLF line ends.'],
  [/\u00A0/, 'this line has a non-breaking space. Replace it with a plain one.'],
  [/^```/m, 'this is a Markdown code fence. Remove it.'],
];

function syntaxError(manifest: ManifestText, { pos: [offset], message }: Pick<YAMLError, 'pos' | 'message'>): Error {
  // The parser often trips one line after the cause.
  const from = manifest.lineStart(Math.max(manifest.lineStart(offset) - 1, 0));
  const nearby = manifest.text.slice(from, manifest.lineEnd(offset));
  // Inside quotes a directive is valid YAML, unless it has quotes of its own.
  const directive = nearby.search(/(?<!["'{])\{\{|\{\{[^{}"]*"/);
  if (directive !== -1) return templateError(manifest, from + directive);
  for (const [pattern, advice] of SLIPS) {
    const at = nearby.search(pattern);
    if (at !== -1) return manifest.error(from + at, `malformed YAML: ${advice}`);
  }
  return manifest.error(offset, `malformed YAML: ${message.slice(0, 200)}. Correct the syntax on or above this line.`);
}
