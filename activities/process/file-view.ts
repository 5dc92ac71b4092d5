import { lstatSync, readlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError } from '../../domain/errors.ts';
import type { Launch } from './launch.ts';

export interface Protection {
  /** Files or folders that processes must not read. One that does not exist at launch is passed over. */
  hidden: string[];
  /** Existing files or folders that processes must not change. */
  readOnly: string[];
}

export interface Layer {
  path: string;
  access: 'hidden' | 'read' | 'write';
  isFolder: boolean;
}

/** How one process sees the file system, in real paths. */
export interface FileView {
  /** Outermost first: each overrides those around it. */
  layers: Layer[];
  /** What leads to a protected path. Renaming or replacing any of it would swap that path. */
  pinnedFolders: string[];
  pinnedLinks: string[];
}

interface Route {
  path: string;
  isFolder: boolean;
  folders: string[];
  links: string[];
}

const MAX_LINKS = 40;

export const isInside = (path: string, folder: string) => path.startsWith(folder === '/' ? '/' : `${folder}/`);

/** Worked out for each launch, since people edit and replace these files while Belay runs. */
export function planFileView(protection: Protection, launch: Pick<Launch, 'readable' | 'writable'>): FileView {
  const hidden = protection.hidden.flatMap((path) => follow(path) ?? []);
  const readOnly = protection.readOnly.map(followExisting);
  const openings = (paths: string[] = []) => paths.flatMap((path) => openingIn(hidden, path) ?? []);
  const as = (access: Layer['access']) => (route: Route) => ({ path: route.path, isFolder: route.isFolder, access });

  const opened = [...openings(launch.writable).map(as('write')), ...openings(launch.readable).map(as('read'))];
  // The sort is stable, so of two layers on one path the stricter lies on top.
  const wanted = [...opened, ...readOnly.map(as('read')), ...hidden.map(as('hidden'))].sort(
    (a, b) => a.path.length - b.path.length,
  );
  const layers: Layer[] = [];
  for (const layer of wanted) {
    const around = layers.findLast(({ path }) => path === layer.path || isInside(layer.path, path));
    if (around?.access !== 'hidden' || opened.includes(layer)) layers.push(layer);
  }

  const routes = [...hidden, ...readOnly];
  return {
    layers,
    pinnedFolders: [...new Set(routes.flatMap((route) => route.folders))],
    pinnedLinks: [...new Set(routes.flatMap((route) => route.links))],
  };
}

/** Undefined for a folder that nothing hides, since it needs no opening. */
function openingIn(hidden: Route[], path: string): Route | undefined {
  const route = followExisting(path);
  const isHidden = (inner: string) => hidden.some((outer) => isInside(inner, outer.path));
  // An earlier command may have left such a link in its checkout, pointing at the rest of the state.
  const planted = route.links.find(isHidden);
  if (planted) throw new Error(`${path} cannot be opened to a command, because ${planted} is a symbolic link.`);
  if (hidden.some((outer) => outer.path === route.path)) {
    throw new Error(`${path} is hidden, so only folders inside it can be opened to a command.`);
  }
  return isHidden(route.path) ? route : undefined;
}

function followExisting(path: string): Route {
  const route = follow(path);
  if (!route) throw new InputError(`${path} does not exist, and commands cannot start without it. Put it back.`);
  return route;
}

/** Like realpath, but remembers every folder and link on the way. */
function follow(start: string): Route | undefined {
  const route: Route = { path: '/', isFolder: true, folders: [], links: [] };
  const names = resolve(start).split('/');
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = join(route.path, name);
    const stats = lstatSync(next, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (dirname(next) !== '/') route.folders.push(dirname(next));
    if (stats.isSymbolicLink()) {
      if (route.links.push(next) > MAX_LINKS) throw new InputError(`${start} is a loop of symbolic links.`);
      const target = readlinkSync(next);
      names.unshift(...target.split('/'));
      if (target.startsWith('/')) route.path = '/';
    } else {
      route.path = next;
      route.isFolder = stats.isDirectory();
    }
  }
  return route;
}
