import type { ManifestDocument } from './documents.ts';
import { child, type Field, keyOf, textOf } from './fields.ts';

/** The key that picks every place naming the repository. */
export const EVERY_PLACE = '*';

const DOCUMENT_PREFIX = /^(\d+(?=:)|[A-Z]\w*\/[^:]+)(?::|$)/;
const STEP = /\[(\d+)\]|\["([^"\\]*)"\]|(?:^|\.)([^.[\]]+)/gy;

/** `Kind/name` of the resource a document holds. */
export function resourceName({ root }: ManifestDocument): string | undefined {
  const metadata = child(root, 'metadata');
  const [kind, name] = [textOf(child(root, 'kind')), textOf(metadata && child(metadata, 'name'))];
  return kind && name ? `${kind}/${name}` : undefined;
}

export interface Key {
  /** A resource name or a document number. */
  document?: string;
  steps: Field['name'][];
}

export function parseKey(key: string): Key | undefined {
  const prefix = DOCUMENT_PREFIX.exec(key);
  const path = key.slice(prefix?.[0].length).replace(/^\./, '');
  const steps = [...path.matchAll(STEP)];
  if (steps.map(([text]) => text).join('') !== path) return undefined;
  return {
    document: prefix?.[1],
    steps: steps.map(([, index, quoted, plain]) => quoted ?? plain ?? Number(index)),
  };
}

export function resolveKey(key: Key, document: ManifestDocument): Field | undefined {
  if (key.document && ![String(document.number), resourceName(document)].includes(key.document)) return undefined;
  let field: Field | undefined = document.root;
  for (const step of key.steps) field = field?.children.find(({ name }) => String(name) === String(step));
  return field;
}

/** A key for `field` that also tells its document from the others. */
export function distinctKey(field: Field, document: ManifestDocument, among: ManifestDocument[]): string {
  const others = among.filter((other) => other !== document);
  if (others.length === 0) return keyOf(field);
  const name = resourceName(document);
  const isDistinct = name && others.every((other) => resourceName(other) !== name);
  return `${isDistinct ? name : document.number}:${keyOf(field)}`;
}
