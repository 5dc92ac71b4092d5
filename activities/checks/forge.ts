import type { Checks } from '../../domain/config.ts';
import { formatDuration, some } from '../../domain/text.ts';
import type { Check, Forge } from '../forges/forge.ts';
import type { News } from '../forges/news.ts';
import type { Ci } from './checks.ts';

export const forgeCi = (forge: Forge, news: News, ci: Checks): Ci => ({
  async check(sha, { signal }) {
    const { failed: _, ...verdict } = await awaitChecks(() => forge.checks(sha, signal), news, ci, signal);
    return verdict;
  },
});

const listed = (checks: Check[]) =>
  some(
    checks.map(({ name, word }) => `${name}: ${word}`),
    10,
  );

/** Checks appear late, so "all green" proves nothing: it waits for the named ones. */
export async function awaitChecks(
  read: () => Promise<Check[]>,
  news: News,
  { checks: names, timeout }: Checks,
  signal: AbortSignal,
) {
  const look = async () => {
    const all = await read();
    const lacking = names.flatMap((name): Check[] => {
      const own = all.filter((check) => check.name === name);
      return own.length > 0
        ? own.filter(({ state }) => state !== 'passed')
        : [{ name, state: 'pending', word: 'never appeared' }];
    });
    return { all, lacking, failed: lacking.filter(({ state }) => state === 'failed') };
  };
  const { all, lacking, failed } = await news.lookUntil(
    timeout,
    signal,
    look,
    (seen) => seen.lacking.length === 0 || seen.failed.length > 0,
  );

  if (lacking.length === 0) return { ok: true, failed, says: `${some(names, 10)} passed` };
  if (failed.length > 0) return { ok: false, failed, says: listed(failed) };
  const others = all.map(({ name }) => name).filter((name) => !names.includes(name));
  const besides = others.length > 0 ? ` (it also has ${some(others, 5)})` : '';
  const says = `after ${formatDuration(timeout)}, ${listed(lacking)}${besides}`;
  return { ok: false, failed, isUndecided: true, says };
}
