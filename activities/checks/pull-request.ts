// The forge's CI on a commit that is not merged yet, with the output of whatever failed.
import type { Checks } from '../../domain/config.ts';
import { messageOf } from '../../domain/errors.ts';
import { within } from '../../domain/waiting.ts';
import type { Check, Forge } from '../forges/forge.ts';
import type { News } from '../forges/news.ts';
import type { Ci } from './checks.ts';
import { awaitChecks } from './forge.ts';

const MOST_CHECKS_SHOWN = 5;
const MOST_PER_PART = 8000;
const PART_MS = 60_000;

/** Gitea names an Actions check after its event, so what a release knows as "(push)" is here a "(pull_request)". */
const withoutEvent = (name: string) => name.replace(/ \((push|pull_request)\)$/, '');

/** The output goes to the action's log. */
export const pullRequestCi = (forge: Forge, news: News, ci: Checks, redact: (text: string) => string): Ci => ({
  async check(sha, { signal, log }) {
    const look = async () =>
      (await forge.checks(sha, signal)).map((check) => ({ ...check, name: withoutEvent(check.name) }));
    const checks = (ci.beforeMerge ?? ci.checks).map(withoutEvent);
    const { failed, says, ...verdict } = await awaitChecks(look, news, { ...ci, checks }, signal);
    const outputs = await Promise.all(failed.slice(0, MOST_CHECKS_SHOWN).map((each) => outputOf(each, redact, signal)));
    for (const output of outputs) log(output);
    return { ...verdict, says: redact(says) };
  },
});

/** The verdict stands without it, so a part that cannot be had is only said to be missing. */
async function outputOf({ name, word, output = [] }: Check, redact: (text: string) => string, signal: AbortSignal) {
  const parts = await Promise.all(
    output.map((read) =>
      within(PART_MS, signal, read).catch((error) => `[Belay] A part is missing: ${messageOf(error)}`),
    ),
  );
  signal.throwIfAborted();
  const ends = parts.flatMap((part) => redact(part).trim().slice(-MOST_PER_PART) || []);
  return `${[redact(`--- ${name}: ${word}`), ...ends].join('\n')}\n`;
}
