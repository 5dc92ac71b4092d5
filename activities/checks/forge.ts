import type { Checks } from '../../domain/config.ts';
import { formatDuration, some } from '../../domain/text.ts';
import type { Check, Forge } from '../forges/forge.ts';
import type { News } from '../forges/news.ts';
import type { Ci } from './checks.ts';

/** Checks appear late, so "all green" proves nothing: it waits for the named ones. */
export const forgeCi = (forge: Forge, news: News, { checks: names, timeout }: Checks): Ci => ({
  async check(sha, { signal }) {
    const look = async () => {
      const all = await forge.checks(sha, signal);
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

    const listed = (checks: Check[]) =>
      some(
        checks.map(({ name, word }) => `${name}: ${word}`),
        10,
      );
    if (lacking.length === 0) return { ok: true, says: `${some(names, 10)} passed` };
    if (failed.length > 0) return { ok: false, says: listed(failed) };
    const others = all.map(({ name }) => name).filter((name) => !names.includes(name));
    return {
      ok: false,
      isUndecided: true,
      says: `after ${formatDuration(timeout)}, ${listed(lacking)}${others.length > 0 ? ` (it also has ${some(others, 5)})` : ''}`,
    };
  },
});
