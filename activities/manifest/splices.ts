import { isMap, isScalar } from 'yaml';
import { type Field, type ParsedPair, textOf } from './fields.ts';
import type { ManifestText } from './manifest-text.ts';

/** Text to put in place of a span of the original. */
export type Splice = { start: number; end: number; text: string };

const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
const NUMBER = /^(?:0[box]-?[\da-f]*|\d*\.?\d*(?:e-?\d+)?|\d+(?::\d+)+\.?\d*)$/i;
const DATE = /^\d{4}-\d\d?-\d\d?$/;

/** Quotes whatever a YAML 1.1 or 1.2 reader could take for something other than a string. */
function spell(value: string): string {
  const isSafe = /^\w/.test(value) && !KEYWORD.test(value) && !DATE.test(value);
  return isSafe && !NUMBER.test(value.replaceAll('_', '')) ? value : `"${value}"`;
}

export function replaceValue({ text }: ManifestText, field: Field, value: string): Splice {
  const { node } = field;
  if (!node) {
    // A key without a colon, as in `{ tag }`.
    const end = field.pair?.key.range[1] ?? field.offset;
    return { start: end, end, text: `: ${spell(value)}` };
  }
  const [start, end] = node.range;
  const style = isScalar(node) ? node.type : undefined;
  if (style === 'QUOTE_DOUBLE') return { start, end, text: `"${value}"` };
  if (style === 'QUOTE_SINGLE') return { start, end, text: `'${value}'` };
  if (style === 'BLOCK_FOLDED' || style === 'BLOCK_LITERAL') {
    const old = textOf(field);
    const at = old ? text.slice(start, end).lastIndexOf(old) : -1;
    if (at !== -1) return { start: start + at, end: start + at + old.length, text: value };
    const content = text.slice(start, end).trimEnd();
    return { start, end: start + content.length, text: spell(value) };
  }
  if (start < end) return { start, end, text: spell(value) };
  // Nothing is written yet: stay next to the key, and clear of any comment.
  let at = start;
  while (text[at - 1] === ' ' || text[at - 1] === '\t') at--;
  return { start: at, end: at, text: ` ${spell(value)}` };
}

/** Adds an entry to a mapping, after `sibling` if the mapping itself holds that. */
export function addEntry(manifest: ManifestText, mapping: Field, sibling: Field, name: string, value: string): Splice {
  const pairs = isMap(mapping.node) ? mapping.node.items : [];
  const pair = (pairs.find((own) => own === sibling.pair) ?? pairs[0]) as ParsedPair;
  const [keyStart, keyEnd] = pair.key.range;
  const valueEnd = (pair.value ?? pair.key).range[1];
  // Quoted keys suggest JSON, which has to stay JSON.
  const entry = manifest.text[keyEnd - 1] === '"' ? `"${name}": "${value}"` : `${name}: ${spell(value)}`;
  if (isMap(mapping.node) && mapping.node.flow) return { start: valueEnd, end: valueEnd, text: `, ${entry}` };

  const lead = manifest.text.slice(manifest.lineStart(keyStart), keyStart);
  const indent = ' '.repeat(lead.search(/[^ -]|$/));
  const end = manifest.lineEnd(valueEnd - 1);
  const newline = /^\r?\n/.exec(manifest.text.slice(end, end + 2)) ?? /\r?\n/.exec(manifest.text);
  return { start: end, end, text: `${newline?.[0] ?? '\n'}${indent}${entry}` };
}

/** Removes an entry that has a line to itself. Any other is emptied, so that its neighbours and comments stay. */
export function removeEntry(manifest: ManifestText, field: Field): Splice {
  const { node, pair, parent, alias } = field;
  if (node && pair && !alias && !node.anchor && isMap(parent?.node) && !parent.node.flow) {
    const start = manifest.lineStart(pair.key.range[0]);
    const end = manifest.lineEnd(start);
    const around = manifest.text.slice(start, pair.key.range[0]) + manifest.text.slice(node.range[1], end);
    if (start > 0 && node.range[1] <= end && !around.trim()) {
      return { start: manifest.lineEnd(start - 1), end, text: '' };
    }
  }
  return replaceValue(manifest, field, '');
}

/** Applies splices to one span of the text. Places that share a node ask for the same splice, which counts once. */
export function applySplices(text: string, splices: Splice[], start = 0, end = text.length): string {
  const distinct = new Map(splices.map((splice) => [JSON.stringify(splice), splice]));
  let result = '';
  let copied = start;
  for (const splice of [...distinct.values()].sort((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(copied, splice.start) + splice.text;
    copied = splice.end;
  }
  return result + text.slice(copied, end);
}
