import { constants, readFileSync } from 'node:fs';
import { type FileView, isInside, type Layer } from './file-view.ts';
import { quote } from './launch.ts';

export type Entry = [source: string, target: string, type: string, options: string];

interface HostMount {
  path: string;
  options: string[];
}

/** An untouched copy of the whole tree, to take layers from. The fresh /proc buries it. */
const ORIGINAL = '/proc/fs';
const ANY_FOLDER = '/proc/sys/user';
export const MOUNT = 'mount --no-mtab --no-canonicalize --internal-only';
const O_PATH = 0o10000000;

/** The script reads the table from descriptor 7, builds the view and a fresh /proc, and exits if any of it fails. */
export function planMounts(view: FileView): { table: string; script: string } {
  const hostMounts = readHostMounts();
  const layers = layersOf(view, hostMounts);
  const hiddenFolders = layers.filter((layer) => layer.access === 'hidden' && layer.isFolder);
  const table: Entry[] = [
    ['/', ORIGINAL, 'none', 'rbind'],
    ...layers.map((layer) => entryFor(layer, hostMounts)),
    ...hiddenFolders.map(({ path }): Entry => ['none', path, 'none', 'remount,bind,ro']),
    // A mount point cannot be renamed, wherever in the namespace it is mounted on. Doing it in the buried copy
    // leaves the visible tree in one piece, so files can still be renamed and linked across these folders.
    ...view.pinnedFolders
      .toSorted((a, b) => b.length - a.length)
      .map((path): Entry => [ANY_FOLDER, ORIGINAL + path, 'none', 'bind']),
    // Under its usual name, mount would take it for mounted already.
    ['fresh-proc', '/proc', 'proc', 'nosuid,nodev,noexec'],
  ];
  // mount can skip an entry, or fail to make it read-only, and still report success.
  const checks = [`[ ! -e ${ORIGINAL}/proc ]`, ...layers.flatMap(checkFor)];
  return {
    table: tableOf(table),
    // Newer versions of mount cannot reach a link through a descriptor unless told to use the old system call.
    script: `export LIBMOUNT_FORCE_MOUNT2=always
      ${pinLinksScript(view.pinnedLinks)}
      ${MOUNT} --all --fstab /proc/self/fd/7 || exit
      exec 7<&-
      unset LIBMOUNT_FORCE_MOUNT2
      ${checks.join(' && ')} || { echo 'a protected path could not be covered' >&2; exit 1; }`,
  };
}

export const layersOf = (view: Pick<FileView, 'layers'>, hostMounts: HostMount[]): Layer[] =>
  view.layers.flatMap((layer) => [layer, ...mountsInside(layer, view, hostMounts)]);

export const tableOf = (entries: Entry[]): string =>
  entries.map((entry) => `${entry.map(escapeField).join(' ')}\n`).join('');

export function entryFor({ path, access, isFolder }: Layer, hostMounts: HostMount[], original = ORIGINAL): Entry {
  if (access === 'hidden') {
    return isFolder ? ['hidden', path, 'tmpfs', 'mode=755,size=1m'] : ['/dev/null', path, 'none', 'bind'];
  }
  const options = ['rbind', ...(isFolder ? ['X-mount.mkdir'] : [])];
  if (access === 'read') options.push('ro', ...lockedOptions(path, hostMounts));
  return [original + path, path, 'none', options.join(',')];
}

export function checkFor({ path, access, isFolder }: Layer): string[] {
  if (access === 'write') return [];
  return [access === 'hidden' && !isFolder ? `[ -c ${quote(path)} ]` : `[ ! -w ${quote(path)} ]`];
}

/** Read-only does not reach other file systems mounted inside a folder, so each needs a layer of its own. */
function mountsInside(layer: Layer, view: Pick<FileView, 'layers'>, hostMounts: HostMount[]): Layer[] {
  if (layer.access !== 'read') return [];
  const layerAt = (path: string) => view.layers.findLast((other) => other.path === path || isInside(path, other.path));
  return hostMounts
    .filter(({ path }) => path !== layer.path && layerAt(path) === layer)
    .sort((a, b) => a.path.length - b.path.length)
    .map(({ path }) => ({ path, access: 'read', isFolder: false }));
}

/** A user namespace may not drop these, and making a mount read-only drops whatever is not repeated. */
function lockedOptions(path: string, hostMounts: HostMount[]): string[] {
  const holder = hostMounts
    .filter((mount) => mount.path === path || isInside(path, mount.path))
    .sort((a, b) => a.path.length - b.path.length)
    .at(-1);
  return holder?.options.filter((option) => ['nosuid', 'nodev', 'noexec'].includes(option)) ?? [];
}

/** Mounting on a link itself takes an O_PATH descriptor, which a shell cannot open. Perl starts far sooner than Node. */
function pinLinksScript(links: string[]): string {
  if (links.length === 0) return '';
  const program = `$^F = 1024;
    for (@ARGV) {
      sysopen(my $link, $_, ${O_PATH | constants.O_NOFOLLOW}) or die "$_: $!\\n";
      my $path = "/proc/self/fd/" . fileno($link);
      system(qw(${MOUNT} --bind), $path, $path) == 0 or exit 1;
    }`;
  const complaint = `${links[0]} is a symbolic link that could not be protected. Install perl, or use the real path.`;
  return `perl -e ${quote(program)} ${links.map(quote).join(' ')} || { printf '%s\\n' ${quote(complaint)} >&2; exit 1; }`;
}

export function readHostMounts(): HostMount[] {
  return readFileSync('/proc/self/mountinfo', 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => {
      const [, , , , path = '', options = ''] = line.split(' ');
      return { path: unescapeField(path), options: options.split(',') };
    });
}

const escapeField = (field: string) =>
  field.replace(/[ \t\n\r\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`);

const unescapeField = (field: string) =>
  field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
