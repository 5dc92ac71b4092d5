import type { Observation } from './protocol.ts';

const MOST_PATHS = 10;

/** What a model's checks of the form `GET /path` name, however unsafe. The earliest are kept. */
export function pathsToCheck(observations: (Observation | undefined)[]): string[] {
  const checks = observations.flatMap((observation) => observation?.thought?.checks ?? []);
  const paths = checks.flatMap((check) => /^GET (\S+?)[,.:;]?(?: |$)/.exec(check)?.[1] ?? []);
  return [...new Set(paths)].slice(0, MOST_PATHS);
}
