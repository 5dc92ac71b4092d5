import { isUtf8 } from 'node:buffer';
import { InputError } from '../../domain/errors.ts';
import { parseImage } from '../../domain/image.ts';
import { choosePlaces } from './choose.ts';
import type { ManifestDocument } from './documents.ts';
import { ManifestText } from './manifest-text.ts';
import { imageAt, isInAppContainer, type Place, versionField } from './places.ts';
import { rewrite } from './rewrite.ts';
import { applySplices } from './splices.ts';
import { verifyEdit } from './verify.ts';

export const MAX_MANIFEST_BYTES = 16 * 2 ** 20;

/** Makes a manifest name `image`, changing no other byte. `previous` and `line` are about `source`. */
export function setImage(
  source: Uint8Array,
  request: { file: string; image: string; key?: string },
): { bytes: Buffer; previous: string; line: number; form: Place['form'] } {
  const image = parseImage(request.image);
  if (!image?.tag && !image?.digest) {
    const cause = image ? 'has no tag' : 'is not an image reference';
    throw new InputError(
      `"${request.image}" ${cause}. Write it as registry/repository:tag, the repository in lowercase.`,
    );
  }
  const manifest = decode(request.file, source);
  const places = choosePlaces(manifest, image.repository, request.key);

  const splices = [...byDocument(places)].flatMap(([{ start, end }, chosen]) => {
    const inDocument = rewrite(manifest, chosen, image);
    verifyEdit(manifest, chosen, applySplices(manifest.text, inDocument, start, end), image);
    return inDocument;
  });

  const byteOrderMark = source.subarray(0, source.length - Buffer.byteLength(manifest.text));
  const main = places.find(isInAppContainer) ?? (places[0] as Place);
  const version = versionField(main);
  return {
    bytes: Buffer.concat([byteOrderMark, Buffer.from(applySplices(manifest.text, splices))]),
    previous: imageAt(main),
    form: main.form,
    line: manifest.lineAt(version.node?.range[0] ?? version.offset),
  };
}

function decode(file: string, source: Uint8Array): ManifestText {
  if (source.length > MAX_MANIFEST_BYTES) {
    const limit = `${MAX_MANIFEST_BYTES / 2 ** 20} MiB`;
    throw new InputError(`${file}:1: the file is past the limit of ${limit}. Move the workload to a file of its own.`);
  }
  const manifest = new ManifestText(file, new TextDecoder().decode(source));
  const unreadable = manifest.text.indexOf(isUtf8(source) ? '\0' : '\uFFFD');
  if (unreadable !== -1) throw manifest.error(unreadable, 'this is not UTF-8 text. Save the file as UTF-8.');
  return manifest;
}

function byDocument(places: Place[]): Map<ManifestDocument, Place[]> {
  const groups = new Map(places.map((place) => [place.document, [] as Place[]]));
  for (const place of places) groups.get(place.document)?.push(place);
  return groups;
}
