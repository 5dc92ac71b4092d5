import { InputError } from '../../domain/errors.ts';
import { sameRepository } from '../../domain/image.ts';
import { type ManifestDocument, parseDocuments } from './documents.ts';
import { type Field, keyOf, lineage, templateError } from './fields.ts';
import { distinctKey, EVERY_PLACE, parseKey, resolveKey } from './keys.ts';
import type { ManifestText } from './manifest-text.ts';
import { assumePlace, findPlaces, imageAt, type Place, versionField, workloadOf } from './places.ts';

const MAX_LISTED = 20;

/** The places to edit: never empty, and never a guess. */
export function choosePlaces(manifest: ManifestText, repository: string, keyText: string | undefined): Place[] {
  const key = keyText && keyText !== EVERY_PLACE ? parseKey(keyText) : null;
  if (key === undefined) {
    throw new InputError(`${manifest.file}: "${keyText}" is not a key. Write a path such as api.containers[0].image.`);
  }
  const found: Place[][] = [];
  const reached: Place[][] = [];
  for (const document of parseDocuments(manifest)) {
    const places = findPlaces(document);
    const target = key && resolveKey(key, document);
    found.push(places);
    if (target) reached.push(placesAt(target, document, places, repository));
  }
  const all = found.flat();
  const considered = key ? reached.flat() : all;
  if (key && considered.length === 0) {
    throw manifest.error(0, `there is no image or tag at ${keyText}. Correct the key. ${inventory(manifest, all)}`);
  }

  let matches = considered.filter((place) => sameRepository(place.image.repository, repository));
  if (key && matches.length === 0) matches = considered.filter((place) => lacksOnlyRegistry(place, repository));
  if (matches.length === 0) throw noMatch(manifest, repository, keyText, considered, all);
  if (keyText !== EVERY_PLACE && !isOneRelease(matches)) {
    throw manifest.error(
      versionField(matches[0] as Place).offset,
      `${repository} is ambiguous: it is named in ${matches.length} places. ` +
        `Set key (--key) to one of these, or to "${EVERY_PLACE}" for all:${list(manifest, matches)}`,
    );
  }
  const templated = matches.find(isTemplated);
  if (templated) throw templateError(manifest, versionField(templated).offset);
  if (key) refuseBorrowed(manifest, matches);
  return matches;
}

function placesAt(target: Field, document: ManifestDocument, places: Place[], repository: string): Place[] {
  const exact = places.filter((place) => [place.field, place.repository, place.tag, place.digest].includes(target));
  if (exact.length > 0) return exact;
  const below = places.filter((place) => lineage(place.field).includes(target));
  if (below.length > 0) return below;
  const assumed = assumePlace(document, target, repository);
  return assumed ? [assumed] : [];
}

/** Charts often take the registry from a global value, or from another values file. */
const lacksOnlyRegistry = (place: Place, repository: string): boolean =>
  place.form === 'helm' && repository.endsWith(`/${place.image.repository}`);

const isTemplated = (place: Place): boolean => /\{\{|\$[{(A-Z]/.test(imageAt(place));

/** True when editing one workload reaches every match, directly or through anchors. */
function isOneRelease(matches: Place[]): boolean {
  const nodesByWorkload = new Map<Field, Set<Field['node']>>();
  for (const place of matches) {
    const workload = workloadOf(place);
    nodesByWorkload.set(workload, (nodesByWorkload.get(workload) ?? new Set()).add(versionField(place).node));
  }
  const everyNode = new Set(matches.map((place) => versionField(place).node));
  return [...nodesByWorkload.values()].some((nodes) => nodes.size === everyNode.size);
}

/** A key that picks an alias must not edit the anchor, which it did not pick. */
function refuseBorrowed(manifest: ManifestText, picked: Place[]): void {
  const edited = picked.map((place) => place.tag ?? place.field);
  const ownNodes = new Set(edited.filter(({ alias }) => !alias).map(({ node }) => node));
  const field = edited.find(({ node }) => !ownNodes.has(node));
  if (!field?.alias) return;
  throw manifest.error(
    field.offset,
    `${keyOf(field)} takes its value from line ${manifest.lineAt(field.node?.range[0] ?? 0)}, through ` +
      `*${field.alias.source}. Point the key at the anchor, or give this place a value of its own.`,
  );
}

function noMatch(manifest: ManifestText, repository: string, key: string | undefined, seen: Place[], all: Place[]) {
  const remedy = seen.some(isTemplated)
    ? 'A template cannot be edited: use the values file or the rendered manifest.'
    : 'Correct the image or the file, or set key (--key) to the path of the tag.';
  const cause = `no image ${key ? `at ${key} ` : ''}has the repository ${repository}.`;
  return manifest.error(seen[0]?.field.offset ?? 0, `${cause} ${remedy} ${inventory(manifest, all)}`);
}

const inventory = (manifest: ManifestText, places: Place[]): string =>
  places.length === 0 ? 'The file names no images.' : `The file names:${list(manifest, places)}`;

function list(manifest: ManifestText, places: Place[]): string {
  const documents = [...new Set(places.map((place) => place.document))];
  const rows = places.slice(0, MAX_LISTED).map((place) => {
    const key = distinctKey(place.field.parent ? place.field : versionField(place), place.document, documents);
    return `\n  line ${manifest.lineAt(versionField(place).offset)}: ${key} (${imageAt(place).slice(0, 300)})`;
  });
  return rows.join('') + (places.length > MAX_LISTED ? `\n  and ${places.length - MAX_LISTED} more` : '');
}
