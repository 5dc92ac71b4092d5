import { isMap } from 'yaml';
import { formatImage, type ImageReference, parseImage } from '../../domain/image.ts';
import type { ManifestDocument } from './documents.ts';
import { child, type Field, isValue, lineage, textOf, walk } from './fields.ts';

/** Somewhere a manifest names an image. */
export interface Place {
  /** `reference` is one string; the others spread the image over a mapping's fields. */
  form: 'reference' | 'helm' | 'kustomize';
  document: ManifestDocument;
  /** What a key names: the string, or the mapping. */
  field: Field;
  /** As written, so not always valid. */
  image: ImageReference;
  repository?: Field;
  tag?: Field;
  digest?: Field;
}

const CONTAINER_LISTS = new Set<unknown>(['containers', 'initContainers', 'ephemeralContainers']);
const EMBEDDED_HELM_VALUES = new Set<unknown>(['values', 'valuesObject']);

const isImageKey = (name: Field['name'] | undefined): boolean => /image$/i.test(String(name));

export function findPlaces(document: ManifestDocument): Place[] {
  const places: Place[] = [];
  walk(document.root, (mapping) => {
    if (!isMap(mapping.node)) return;
    const spread = kustomizePlace(document, mapping) ?? helmPlace(document, mapping);
    if (spread) places.push(spread);
    for (const field of mapping.children) {
      if (field === spread?.repository || !isImageKey(field.name) || !textOf(field)) continue;
      places.push(referencePlace(document, field));
    }
  });
  return places;
}

/** Reads a field that nothing marks as an image, on the word of a key that points at it. */
export function assumePlace(document: ManifestDocument, field: Field, repository: string): Place | undefined {
  const assumed = (holder: Field, tag: Field): Place => {
    const digest = tag.parent && /tag$/i.test(String(tag.name)) ? digestIn(tag.parent, tag) : undefined;
    return { form: 'helm', document, field: holder, tag, digest, image: spreadImage(repository, tag, digest) };
  };
  if (!isValue(field)) {
    const tag = tagIn(field);
    return tag && assumed(field, tag);
  }
  const text = textOf(field);
  if (!text && isImageKey(field.name)) return { form: 'reference', document, field, image: { repository } };
  return /^[^@]*[:/]/.test(text) ? referencePlace(document, field) : assumed(field, field);
}

/** The field that holds the version, or failing that the nearest thing to it. */
export const versionField = (place: Place): Field => place.tag ?? place.repository ?? place.field;

export const isInAppContainer = (place: Place): boolean => place.field.parent?.parent?.name === 'containers';

/** What is released as one: a Kubernetes resource, a bare pod spec, or else the place alone. */
export function workloadOf({ form, field }: Place): Field {
  if (form !== 'reference') return field;
  for (const holder of lineage(field)) {
    if (EMBEDDED_HELM_VALUES.has(holder.name)) break;
    if (textOf(child(holder, 'kind')) && child(holder, 'apiVersion', 'metadata')) return holder;
  }
  const list = field.parent?.parent;
  return (CONTAINER_LISTS.has(list?.name) && list?.parent) || field;
}

function referencePlace(document: ManifestDocument, field: Field): Place {
  const image = parseImage(textOf(field)) ?? { repository: textOf(field) };
  const holder = field.name === 'image' ? field.parent : undefined;
  const digest = holder && digestIn(holder);
  const repository = withRegistry(holder, image.repository);
  return {
    form: 'reference',
    document,
    field,
    digest,
    image: { repository, tag: image.tag, digest: digestOf(digest) || image.digest },
  };
}

function kustomizePlace(document: ManifestDocument, entry: Field): Place | undefined {
  if (entry.parent?.name !== 'images' || typeof entry.name !== 'number') return undefined;
  if (child(entry, 'repository', 'image', 'tag')) return undefined;
  // `name` is what the base says; `newName` is what runs.
  const repository = [child(entry, 'newName'), child(entry, 'name')].find(textOf);
  if (!repository) return undefined;
  const named = parseImage(textOf(repository)) ?? { repository: textOf(repository) };
  const [tag, digest] = [child(entry, 'newTag'), child(entry, 'digest')];
  if (repository.name === 'newName' && named.tag && !tag) return { ...referencePlace(document, repository), digest };
  const image = spreadImage(named.repository, tag, digest);
  return { form: 'kustomize', document, field: entry, repository, tag, digest, image };
}

function helmPlace(document: ManifestDocument, block: Field): Place | undefined {
  const tag = tagIn(block);
  const isImageBlock = isImageKey(block.name) || block.parent?.name === 'images';
  if (!tag && !isImageBlock) return undefined;
  const names = ['repository', ...(tag ? ['image'] : []), ...(tag && isImageBlock ? ['repo', 'name'] : [])];
  const repository = names.map((name) => child(block, name)).find(textOf);
  if (!repository) return undefined;
  const named = parseImage(textOf(repository));
  // An `image` that carries its own version is a whole reference, whatever stands beside it.
  if (repository.name === 'image' && (named?.tag || named?.digest)) return undefined;
  const digest = digestIn(block, tag);
  const image = spreadImage(withRegistry(block, textOf(repository)), tag, digest);
  return { form: 'helm', document, field: block, repository, tag, digest, image };
}

function tagIn(block: Field): Field | undefined {
  const tag = child(block, 'tag', 'imageTag');
  return tag && isValue(tag) ? tag : undefined;
}

function digestIn(block: Field, tag?: Field): Field | undefined {
  const digest = child(block, tag?.name === 'imageTag' ? 'imageDigest' : 'digest', 'digest');
  if (digest) return isValue(digest) ? digest : undefined;
  // Some charts call it `sha`, but so do others a commit.
  const sha = child(block, 'sha');
  return /^(sha256:)?[a-f\d]{64}$/.test(textOf(sha)) ? sha : undefined;
}

const digestOf = (field: Field | undefined): string => textOf(field).replace(/^(?=[a-f\d]{64}$)/, 'sha256:');

function withRegistry(block: Field | undefined, repository: string): string {
  const registry = textOf(block && child(block, 'registry')).replace(/\/$/, '');
  return registry && !repository.startsWith(`${registry}/`) ? `${registry}/${repository}` : repository;
}

function spreadImage(repository: string, tagField: Field | undefined, digestField: Field | undefined): ImageReference {
  const [tag, digest] = textOf(tagField).split('@');
  return { repository, tag: tag || undefined, digest: digestOf(digestField) || digest };
}

export const imageAt = (place: Place): string => formatImage(place.image);
