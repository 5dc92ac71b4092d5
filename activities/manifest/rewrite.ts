import { formatImage, type ImageReference, parseImage } from '../../domain/image.ts';
import { type Field, keyOf, textOf } from './fields.ts';
import type { ManifestText } from './manifest-text.ts';
import { type Place, versionField } from './places.ts';
import { addEntry, removeEntry, replaceValue, type Splice } from './splices.ts';

/** The splices that make the places name `image`. The repository keeps the file's spelling. */
export function rewrite(manifest: ManifestText, places: Place[], image: ImageReference): Splice[] {
  const gainingTag = new Set(places.filter((it) => !it.tag && !it.repository?.alias).map((it) => it.repository?.pair));
  // A mapping that merges one of those inherits the new tag, and needs none of its own.
  const inherits = ({ tag, digest, repository }: Place) =>
    !tag && !digest && repository?.alias && gainingTag.has(repository.pair);
  return places.flatMap((place) => (inherits(place) ? [] : rewritePlace(manifest, place, image)));
}

function rewritePlace(manifest: ManifestText, place: Place, image: ImageReference): Splice[] {
  const { tag = '', digest = '' } = image;
  const set = (field: Field | undefined, name: string, value: string): Splice[] => {
    if (!field) return value ? [addEntry(manifest, place.field, versionField(place), name, value)] : [];
    if (!value && !textOf(field)) return [];
    // In Helm values a removed key would fall back to the chart's own digest or tag.
    return [value || place.form !== 'kustomize' ? replaceValue(manifest, field, value) : removeEntry(manifest, field)];
  };

  if (place.form === 'kustomize') return [...set(place.tag, 'newTag', tag), ...set(place.digest, 'digest', digest)];

  const isBareHex = /^[a-f\d]{64}$/.test(textOf(place.digest));
  const digestSplices = place.digest ? set(place.digest, '', isBareHex ? digest.replace('sha256:', '') : digest) : [];
  const inlineDigest = place.digest ? '' : digest;
  if (place.form === 'reference') {
    const { repository } = parseImage(textOf(place.field)) ?? image;
    return [...set(place.field, '', formatImage({ repository, tag, digest: inlineDigest })), ...digestSplices];
  }
  if (inlineDigest && !tag) {
    const cause = `${keyOf(versionField(place))} has no digest field beside it, and the image has no tag.`;
    throw manifest.error(versionField(place).offset, `${cause} Give the image a tag, or add digest: "".`);
  }
  return [...set(place.tag, 'tag', inlineDigest ? `${tag}@${inlineDigest}` : tag), ...digestSplices];
}
