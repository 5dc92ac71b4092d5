import { IMAGE } from './project.js';

export const namesOf = (count) => Array.from({ length: count }, (_, index) => `service${index}`);

/** Settings for a monorepo whose services' versions are files in `$W`. Its commands are as quick as a shell can be. */
export function fleetSettings(names, { services = {}, staging = {}, deploy = ':', version = ':', ...settings } = {}) {
  const target = {
    kind: 'command',
    deploy: `${deploy}; echo "$BELAY_SHA" > "$W/{service}.{environment}"; echo "{service} {environment}" >> "$W/deploys"`,
    version: `${version}; read -r sha < "$W/{service}.{environment}"; echo "$sha"`,
    env: ['W'],
  };
  const defaults = {
    repository: { url: '../shop.git', poll: '100ms' },
    ci: 'test ! -f services/{service}/BROKEN',
    paths: 'services/{service}',
    image: `${IMAGE}/{service}:{sha}`,
    deadlines: { outage: '1m', settle: '100ms' },
    environments: [
      { name: 'staging', target, ...staging },
      { name: 'production', target },
    ],
  };
  return { defaults, services: Object.fromEntries(names.map((name) => [name, services[name] ?? null])), ...settings };
}

export function stock(project, names) {
  project.env.W = project.world;
  for (const name of names)
    for (const environment of ['staging', 'production']) project.setRunning(`${name}.${environment}`, project.first);
  return project;
}

export const changeTo = (names) =>
  Object.fromEntries(names.map((name) => [`services/${name}/app`, String(Math.random())]));
