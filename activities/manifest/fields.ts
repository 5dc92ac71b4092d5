import { type Alias, isAlias, isMap, isScalar, isSeq, type Pair, type ParsedNode, type YAMLMap } from 'yaml';
import type { ManifestText } from './manifest-text.ts';

export const MAX_DEPTH = 200;
const MAX_ALIASED_VALUES = 500_000;

export type ParsedPair = Pair<ParsedNode, ParsedNode | null>;

/** A value as its reader sees it. Aliases and merge keys are expanded, so several fields can share one node. */
export interface Field {
  name: string | number;
  parent: Field | undefined;
  children: Field[];
  node: ParsedNode | null;
  /** The mapping entry that holds it. */
  pair: ParsedPair | undefined;
  /** The alias that brought it here, if it is written elsewhere. */
  alias: Alias.Parsed | undefined;
  /** Where a person would look for it: at the alias, if there is one. */
  offset: number;
}

export const child = (field: Field, ...names: string[]): Field | undefined =>
  names.map((name) => field.children.find((candidate) => candidate.name === name)).find(Boolean);

export const isValue = (field: Field): boolean => field.node === null || isScalar(field.node);

/** A scalar as it was typed, so that `1.10` is not 1.1. Null, absence and collections are empty. */
export function textOf(field: Field | undefined): string {
  return isScalar(field?.node) && field.node.value !== null ? (field.node.source ?? '').trim() : '';
}

export function keyOf({ name, parent }: Field): string {
  if (!parent) return '';
  const above = keyOf(parent);
  if (typeof name === 'number' || !/^[^\s.:[\]"]+$/.test(name)) return `${above}[${JSON.stringify(name)}]`;
  return above ? `${above}.${name}` : name;
}

/** The field itself, then each one that holds it. */
export function lineage(field: Field): Field[] {
  const fields = [];
  for (let at: Field | undefined = field; at; at = at.parent) fields.push(at);
  return fields;
}

export function walk(field: Field, visit: (field: Field) => void): void {
  visit(field);
  for (const inner of field.children) walk(inner, visit);
}

/** Builds one file's fields. The library's own duplicate-key check and alias lookup are quadratic; these are not. */
export class FieldBuilder {
  readonly #manifest: ManifestText;
  readonly #anchors = new Map<string, Field>();
  #aliasedValues = 0;

  constructor(manifest: ManifestText) {
    this.#manifest = manifest;
  }

  document(contents: ParsedNode | null): Field {
    this.#anchors.clear();
    return this.#build(contents, '');
  }

  #build(node: ParsedNode | null, name: Field['name'], parent?: Field, pair?: ParsedPair): Field {
    if (isAlias(node)) return Object.assign(this.#expand(node, parent), { name, pair });
    const offset = (node ?? pair?.key)?.range[0] ?? 0;
    const field: Field = { name, parent, children: [], node, pair, alias: undefined, offset };
    // Known only once complete, so a value cannot contain itself.
    if (node?.anchor) this.#anchors.delete(node.anchor);
    if (isMap(node)) field.children = this.#entries(node, field);
    if (isSeq(node)) field.children = node.items.map((item, index) => this.#build(item, index, field));
    if (node?.anchor) this.#anchors.set(node.anchor, field);
    return field;
  }

  #entries(map: YAMLMap.Parsed, parent: Field): Field[] {
    const entries = new Map<Field['name'], Field>();
    for (const pair of map.items) {
      const name = this.#nameOf(pair);
      const earlier = entries.get(name)?.pair;
      if (earlier) {
        const line = this.#manifest.lineAt(earlier.key.range[0]);
        throw this.#manifest.error(pair.key.range[0], `duplicate key "${name}", also on line ${line}. Remove one.`);
      }
      entries.set(name, this.#build(pair.value, name, parent, pair));
    }
    const merge = entries.get('<<');
    if (merge && !isValue(merge)) {
      entries.delete('<<');
      const inherited = (isSeq(merge.node) ? merge.children : [merge]).flatMap((source) => source.children);
      for (const field of inherited) {
        field.parent = parent;
        if (!entries.has(field.name)) entries.set(field.name, field);
      }
    }
    return [...entries.values()];
  }

  #nameOf(pair: ParsedPair): string {
    const { node, offset } = this.#build(pair.key, '');
    if (isScalar(node)) return node.source ?? '';
    // `{{ .Values.tag }}` is well-formed YAML: a mapping whose key is a mapping.
    if (this.#manifest.text.startsWith('{{', offset - 1)) throw templateError(this.#manifest, offset);
    throw this.#manifest.error(offset, 'a list or mapping is used as a key. Quote it.');
  }

  #expand(alias: Alias.Parsed, parent: Field | undefined): Field {
    const [offset] = alias.range;
    const anchored = this.#anchors.get(alias.source);
    if (!anchored) {
      throw this.#manifest.error(offset, `*${alias.source} has no anchor. Define &${alias.source} above it.`);
    }
    const copy = (original: Field, holder: Field | undefined, depth: number): Field => {
      if (++this.#aliasedValues > MAX_ALIASED_VALUES || depth > MAX_DEPTH) {
        const limit = `${MAX_ALIASED_VALUES} values or ${MAX_DEPTH} levels`;
        throw this.#manifest.error(offset, `aliases expand past the limit of ${limit}. Nest fewer aliases.`);
      }
      const field = { ...original, parent: holder, alias, offset };
      field.children = original.children.map((inner) => copy(inner, field, depth + 1));
      return field;
    };
    return copy(anchored, parent, 0);
  }
}

export const templateError = (manifest: ManifestText, offset: number): Error =>
  manifest.error(offset, 'this is a template, not plain YAML. Use the values file or the rendered manifest instead.');
