import { isScalar } from 'yaml';
import { InputError } from '../../domain/errors.ts';
import { type ImageReference, sameRepository } from '../../domain/image.ts';
import { type ManifestDocument, parseDocuments } from './documents.ts';
import { type Field, isValue, keyOf, textOf, walk } from './fields.ts';
import { ManifestText } from './manifest-text.ts';
import { assumePlace, findPlaces, type Place, versionField } from './places.ts';

/** Parses an edited document again: the chosen places must name `image`, and nothing but that image may differ. */
export function verifyEdit(manifest: ManifestText, chosen: Place[], editedText: string, image: ImageReference): void {
  const first = chosen[0] as Place;
  const before = first.document;
  const unsafe = () =>
    manifest.error(
      versionField(first).offset,
      `${keyOf(versionField(first))} cannot be edited in place as it is written. Make it a plain or quoted string.`,
    );
  const after = reparse(new ManifestText(manifest.file, editedText));
  if (!after) throw unsafe();

  const { counterparts, changed } = compare(before.root, after.root);
  const placesAfter = new Map(findPlaces(after).map((place) => [place.field, place]));
  const namesImage = (place: Place): boolean => {
    const field = counterparts.get(place.field);
    const now = field && (placesAfter.get(field) ?? assumePlace(after, field, image.repository));
    if (!now || now.image.tag !== image.tag || now.image.digest !== image.digest) return false;
    const { node } = versionField(now);
    return !image.tag || (isScalar(node) && typeof node.value === 'string');
  };
  if (!chosen.every(namesImage)) throw unsafe();

  const followers = findPlaces(before).filter(
    (place) =>
      [image, first.image].some((it) => sameRepository(it.repository, place.image.repository)) && namesImage(place),
  );
  const related = [...chosen, ...followers];
  const owned = new Set(related.flatMap((place) => [place.field, place.tag, place.digest]));
  const references = new Set(related.filter(({ form }) => form === 'reference').map(({ field }) => field.node));
  // Whatever its key, the anchor of a whole reference is that image.
  const stray = changed.find((field) => !owned.has(field) && (field.alias || !references.has(field.node)));
  if (stray) throw sharedValueError(manifest, stray, first);
}

function reparse(edited: ManifestText): ManifestDocument | undefined {
  try {
    const [document, ...others] = parseDocuments(edited);
    return others.length === 0 ? document : undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** Pairs each old field with its new self. A mapping counts as changed when it gains an entry. */
function compare(oldRoot: Field, newRoot: Field): { counterparts: Map<Field, Field>; changed: Field[] } {
  const counterparts = new Map([[oldRoot, newRoot]]);
  const changed: Field[] = [];
  walk(oldRoot, (old) => {
    const now = counterparts.get(old);
    if (!now || isValue(old) !== isValue(now) || textOf(old) !== textOf(now)) changed.push(old);
    if (!now || now.children.length === 0) return;
    const unpaired = new Map(now.children.map((field) => [field.name, field]));
    for (const field of old.children) {
      const counterpart = unpaired.get(field.name);
      if (counterpart) counterparts.set(field, counterpart);
      unpaired.delete(field.name);
    }
    if (unpaired.size > 0) changed.push(old);
  });
  return { counterparts, changed };
}

function sharedValueError(manifest: ManifestText, stray: Field, edited: Place): Error {
  const remedy = stray.alias
    ? `Replace *${stray.alias.source} with a value of its own.`
    : `If that is meant, set key (--key) to ${keyOf(stray)}; otherwise give the image a value of its own.`;
  const cause = `setting ${keyOf(versionField(edited))} would also change ${keyOf(stray)}, through a YAML anchor.`;
  return manifest.error(stray.offset, `${cause} ${remedy}`);
}
