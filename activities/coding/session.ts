// Runs a coding agent once, in a fresh checkout, and takes what it left there.
import { join } from 'node:path';
import { type Job, PROGRESS_FILE } from '../../domain/board.ts';
import type { ActionContext } from '../../domain/context.ts';
import { lastLine, type Place, type Shell } from '../commands/shell.ts';
import { BELAY_IDENTITY } from '../git/branch.ts';
import { type Launch, quote } from '../process/launch.ts';
import type { GitDrafts } from './drafts.ts';
import { driverOf } from './drivers.ts';
import { enclosed } from './enclosure.ts';
import { type Ending, endingOf, listenTo } from './ending.ts';
import { readHandoff, writeFiles } from './handoff.ts';
import { loginOf, tokensLeftIn } from './login.ts';
import type { Gateway, ModelAccess } from './proxy.ts';
import type { Session, SessionEnd } from './workshop.ts';

const LEAKED: Ending = {
  ending: 'failed',
  says: "put its login in the checkout, so that session's work is thrown away",
};

export interface Bench {
  shell: Shell;
  drafts: GitDrafts;
  isolated: boolean;
  /** `access` is absent where the agent is not metered. */
  modelFor(job: Job, roles: string[]): { model?: string; access?: ModelAccess };
}

export function runSession(bench: Bench, session: Session, context: ActionContext): Promise<SessionEnd> {
  const { job, roles, reserve } = session;
  const { secrets } = bench.shell;
  const driver = driverOf(job.agent);
  const { model, access } = bench.modelFor(job, roles);
  const rules = {
    isolated: bench.isolated,
    programs: job.agent.split(/\s+/).filter((word, index) => index === 0 || word.startsWith('/')),
    hosts: [...job.hosts, ...(job.subscription ? (driver?.login.hosts ?? []) : [])],
    metered: access && { access, reserve },
    log: context.log,
    redact: secrets.redact,
  };
  return enclosed(job, rules, async (way) => {
    const gateway = access && { url: way.url, token: (way.gateway as Gateway).token, provider: access.provider };
    const start = driver?.start({ model, gateway, isolated: bench.isolated });
    const login = job.subscription && driver ? loginOf(driver) : undefined;
    for (const token of login?.tokens ?? []) secrets.add(token);
    const ear = listenTo(driver);

    const limits = { base: session.base, kept: [PROGRESS_FILE, ...job.sources] };
    let setUp: string | undefined;
    const afterSetup = async (place: Place) => {
      setUp = await bench.drafts.snapshot(place, limits, context.signal);
    };
    const before = async ({ scratch }: Place) => {
      await writeFiles(scratch, { ...start?.files, ...login?.files, 'prompt.md': session.prompt });
      await writeFiles(join(scratch, 'handoff'), session.handoff);
      return { BELAY_PROMPT: join(scratch, 'prompt.md'), BELAY_HANDOFF: join(scratch, 'handoff') };
    };
    const variables = {
      ...(start ? { ...start.env, ...login?.env } : gateway && variablesOf(gateway)),
      // Its home has no git config, and many agents commit as they go.
      ...BELAY_IDENTITY,
      BELAY_ROLE: roles.at(-1),
      BELAY_STEP: roles.at(-2),
      BELAY_TASK: session.task,
      BELAY_BASE: session.base,
      BELAY_MODEL: model,
    };
    const run = `exec <"$BELAY_PROMPT"\n${start ? `exec ${start.argv.map(quote).join(' ')}` : job.agent}`;
    // A draft may have broken `setup`, by a stale lock file or a conflict, and only the agent can mend that.
    const setup = job.setup && session.from !== session.base ? `( ${job.setup}\n) || true` : job.setup;
    const command = { run, setup, timeout: job.timeout, env: [] };
    const adapt = (launch: Launch) => way.adapt(ear.attach(launch));

    const task = { command, sha: session.from, role: 'test' as const, variables, before, afterSetup, adapt };
    return bench.shell.run(task, context, async (exit, place): Promise<SessionEnd> => {
      const heard = driver ? await ear.heard() : { words: lastLine(exit.stdout) };
      const handoff = await readHandoff(join(place.scratch, 'handoff'), context.log);
      const draft = await draftOf(bench.drafts, place, { ...limits, from: session.from, setUp }, context.signal);
      const tokens = login && driver ? [...login.tokens, ...tokensLeftIn(place.scratch, driver)] : [];
      for (const token of tokens) secrets.add(token);
      const leaks = tokens.length > 0 && (await bench.drafts.adds(session.from, draft, tokens, context.signal));
      const { ending, says, retryInMs } = leaks ? LEAKED : endingOf(exit, heard, way.gateway, !driver);
      return {
        ending,
        retryInMs,
        says: secrets.redact(says),
        words: secrets.redact(String(heard.words ?? '')).trim(),
        draft: leaks ? session.from : draft,
        handoff: Object.fromEntries(Object.entries(handoff).map(([name, text]) => [name, secrets.redact(text)])),
      };
    });
  });
}

/** Less what `setup` wrote and the agent left alone, such as a lock file: it would make an idle agent look done. */
async function draftOf(
  drafts: GitDrafts,
  place: Place,
  { base, kept, from, setUp }: { base: string; kept: string[]; from: string; setUp?: string },
  signal: AbortSignal,
): Promise<string> {
  const whole = await drafts.snapshot(place, { base, kept }, signal);
  const made = setUp ? await drafts.paths(from, setUp, signal) : [];
  if (!setUp || made.length === 0) return whole;
  const touched = new Set(await drafts.paths(setUp, whole, signal));
  return drafts.snapshot(place, { base, kept: [...kept, ...made.filter((path) => !touched.has(path))] }, signal);
}

/** The names that the providers' own SDKs read. */
const variablesOf = ({ url, token }: { url: string; token: string }) => ({
  ANTHROPIC_BASE_URL: url,
  ANTHROPIC_API_KEY: token,
  OPENAI_BASE_URL: `${url}/v1`,
  OPENAI_API_KEY: token,
});
