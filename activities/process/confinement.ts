// A coding agent's view of the machine. Where a command sees everything but what is hidden, it sees only what is listed,
// since a read-only mount would still let it talk to any socket there, such as Docker's or an ssh agent's.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { type FileView, isInside, type Layer, type Protection } from './file-view.ts';
import { type Launch, quote } from './launch.ts';
import { checkFor, type Entry, entryFor, layersOf, MOUNT, readHostMounts, tableOf } from './mounts.ts';

const ROOT = '/proc/fs';
const SYSTEM = [
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib32',
  '/lib64',
  '/etc',
  '/opt',
  '/nix/store',
  '/run/current-system',
];
/** Root owns these, so it needs no capability to read them. */
const MACHINE_SECRETS = ['shadow', 'shadow-', 'gshadow', 'gshadow-', 'ssh', 'ssl/private'].map(
  (name) => `/etc/${name}`,
);
const DEVICES = ['null', 'zero', 'full', 'random', 'urandom', 'tty'].map((name) => `/dev/${name}`);

const existing = (paths: string[] = []) => paths.filter((path) => existsSync(path));
const as = (access: Layer['access']) => (path: string) => ({ path, access, isFolder: statSync(path).isDirectory() });

function viewOf({ hidden }: Protection, launch: Launch): Pick<FileView, 'layers'> {
  const real = (paths?: string[]) => existing(paths).map((path) => realpathSync(path));
  const secrets = real([...hidden, ...MACHINE_SECRETS, process.env.HOME ?? '']);
  // Under both names, since the folder that holds a link may not be there.
  const named = (paths?: string[]) => [...new Set([...existing(paths), ...real(paths)])];
  const readable = [...existing(SYSTEM), ...named(launch.readable)];
  // What is opened under a link's name must hide the same things there.
  const aliases = readable.flatMap((name) => {
    const folder = realpathSync(name);
    const within = secrets.filter((path) => path === folder || isInside(path, folder));
    return folder === name ? [] : within.map((path) => name + path.slice(folder.length));
  });
  const wanted = [
    ...readable.map(as('read')),
    ...named(launch.writable).map(as('write')),
    ...[...secrets, ...aliases].map(as('hidden')),
  ].sort((a, b) => a.path.length - b.path.length);
  const layers: Layer[] = [];
  for (const layer of wanted) {
    const around = layers.findLast(({ path }) => path === layer.path || isInside(layer.path, path));
    if (layer.path !== '/' && layer.access !== (around?.access ?? 'hidden')) layers.push(layer);
  }
  return { layers };
}

/** Like `planMounts`, for a new root that is read-only apart from what the launch may write and a /tmp of its own. */
export function planConfinement(protection: Protection, launch: Launch): { table: string; script: string } {
  const hostMounts = readHostMounts();
  const layers = layersOf(viewOf(protection, launch), hostMounts);
  const inRoot = ([source, target, ...rest]: Entry): Entry => [source, ROOT + target, ...rest];
  const scratch = (path: string): Entry => [`private${path}`, path, 'tmpfs', 'mode=1777,X-mount.mkdir'];
  const hiddenFolders = layers.filter(({ access, isFolder }) => access === 'hidden' && isFolder);
  const table: Entry[] = [
    ...DEVICES.map((path): Entry => [path, path, 'none', 'bind']),
    ['own-pts', '/dev/pts', 'devpts', 'newinstance,ptmxmode=666,X-mount.mkdir'] as Entry,
    ...['/dev/shm', '/tmp', '/var/tmp'].map(scratch),
    ...layers.map((layer) => entryFor(layer, hostMounts, '')),
    ...hiddenFolders.map(({ path }): Entry => ['none', path, 'none', 'remount,bind,ro']),
    ['fresh-proc', '/proc', 'proc', 'nosuid,nodev,noexec,X-mount.mkdir'] as Entry,
  ].map(inRoot);
  // The limit is set before /proc turns read-only, which keeps an agent that runs as root from the kernel's settings.
  const script = `export LIBMOUNT_FORCE_MOUNT2=always
    ${MOUNT} -t tmpfs -o mode=755 confined ${ROOT} && cd ${ROOT} && mkdir dev || exit
    ${DEVICES.map((path) => `: >.${quote(path)}`).join(' && ')} || exit
    cp -P /dev/fd /dev/stdin /dev/stdout /dev/stderr dev && ln -s pts/ptmx dev/ptmx || exit
    ${MOUNT} --all --fstab /proc/self/fd/7 || exit
    exec 7<&-
    ip link set lo up || { echo 'the loopback device could not be started. Install iproute2.' >&2; exit 1; }
    echo 0 >proc/sys/user/max_mnt_namespaces && pivot_root . . && umount --no-mtab --lazy . && cd / || exit
    ${MOUNT} -o remount,bind,ro none / && ${MOUNT} -o remount,bind,ro,nosuid,nodev,noexec none /proc || exit
    unset LIBMOUNT_FORCE_MOUNT2
    ${['[ ! -w / ]', ...layers.flatMap(checkFor)].join(' && ')} || { echo 'the machine could not be made read-only' >&2; exit 1; }`;
  return { table: tableOf(table), script };
}
