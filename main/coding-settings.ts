// What a coding job's settings come to on this machine: its models and keys, and what bounds the agent.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { driverOf } from '../activities/coding/drivers.ts';
import { loginOf } from '../activities/coding/login.ts';
import type { Bench } from '../activities/coding/session.ts';
import { programOf } from '../activities/coding/toolchain.ts';
import { findProgram } from '../activities/process/programs.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import type { Job } from '../domain/board.ts';
import type { CodingConfig, Config } from '../domain/config.ts';
import { CLIS, type CodingModel } from '../domain/config-coding.ts';
import type { Provider } from '../domain/config-models.ts';
import { InputError } from '../domain/errors.ts';
import { formatDuration } from '../domain/text.ts';
import { ASSUMED_PRICE } from '../policies/model-cost.ts';
import type { Credentials } from './credentials.ts';

export interface Surroundings {
  config: Config;
  credentials: Credentials;
  sandbox: Sandbox;
}

type Settings = Omit<Job, 'check' | 'origin' | 'branch' | 'title' | 'spec' | 'sources'> & { check?: string };

const VENDORS: Record<Provider, { url?: string; variable?: string }> = {
  anthropic: { url: 'https://api.anthropic.com/v1', variable: 'ANTHROPIC_API_KEY' },
  openai: { url: 'https://api.openai.com/v1', variable: 'OPENAI_API_KEY' },
  'openai-compatible': {},
};

/** For `belay doctor`: what would keep a run with the settings of belay.yaml from starting. No model is called. */
export function checkCoding(parts: Surroundings, coding: CodingConfig): string {
  const { agent = installedCli() } = coding;
  if (!agent) throw new InputError('none of claude, codex and pi is on PATH. Install one, or set coding.agent');
  return ['the settings can be used, and no model was called.', ...caveatsOf(parts, { ...coding, agent })].join(' ');
}

/** Throws if the job cannot be run at all. */
export function caveatsOf(parts: Surroundings, job: Settings): string[] {
  refuseUnlessRunnable(job);
  return [...confinementOf(parts, job), ...boundsOf(parts, job)];
}

/** No session could mend these, and each would be paid for. */
function refuseUnlessRunnable({ check, readable }: Settings): void {
  const program = programOf(check);
  if (program && spawnSync('/bin/sh', ['-c', 'command -v "$0"', program]).status !== 0)
    throw new InputError(
      `The check needs ${program}, which is not on the PATH that Belay was started with. Install it, or give another check.`,
    );
  const absent = readable.find(
    (folder) =>
      !statSync(
        folder.replace(/^~/, () => homedir()),
        { throwIfNoEntry: false },
      )?.isDirectory(),
  );
  if (absent) throw new InputError(`${absent} is not a folder. Correct coding.readable or --readable.`);
}

export const installedCli = () => CLIS.find((name) => findProgram(name, process.env.PATH));

export function modelFor(
  { config, credentials }: Surroundings,
  job: Settings,
  roles: string[],
): ReturnType<Bench['modelFor']> {
  const { models = {} } = config.coding ?? {};
  const own = roles.map((role) => (Object.hasOwn(models, role) ? models[role] : undefined)).find(Boolean);
  // A price belongs to its model, and a key to its server.
  const over = (under: CodingModel, top: CodingModel = {}): CodingModel => ({
    ...under,
    ...(top.model && top.model !== under.model && under.model && { price: undefined }),
    ...((top.url || (top.provider && top.provider !== under.provider)) && { apiKey: undefined, url: undefined }),
    ...top,
  });
  const chosen = over(over(models.default ?? {}, job.model), own);
  const driver = driverOf(job.agent);
  const { provider = driver?.providers[0], model, price } = chosen;
  if (job.subscription || !provider) {
    if (!provider && (chosen.url || chosen.apiKey)) throw new InputError("Name the model's provider too.");
    return { model };
  }
  if (driver && !driver.providers.includes(provider))
    throw new InputError(`${job.agent} cannot speak to ${provider}. Use ${driver.providers.join(' or ')}.`);
  if (driver?.needsModel && !model) throw new InputError(`${job.agent} needs a model. Name one with --model.`);

  const { url: usual, variable = '' } = VENDORS[provider];
  const url = chosen.url ? credentials.url(chosen.url, 'coding.models') : usual;
  if (!url) throw new InputError('An openai-compatible model needs the URL of its server. Give it as --model-url.');
  const key = chosen.apiKey ?? (process.env[variable] ? `\${${variable}}` : undefined);
  if (!key && url === usual)
    throw new InputError(`${job.agent} has no key. Set ${variable}, or use its own login with --subscription.`);
  return { model, access: { provider, model, price, url, apiKey: key && credentials.secret(key, 'coding.models') } };
}

/** A coding agent runs whatever a model tells it to, so doing without the sandbox takes the owner's word. */
export function confinementOf({ sandbox: { isolation }, config }: Surroundings, job: Settings): string[] {
  if (isolation.is !== 'none') return [];
  const danger = `The coding agent is not isolated (${isolation.why}): it can read and write whatever you can, Belay's state included, and reach any host.`;
  if (job.unconfined || config.isolation === 'none') return [`${danger} A halt may miss a process.`];
  throw new InputError(`${danger} Accept that with --unconfined, or \`isolation: none\` in belay.yaml.`);
}

function boundsOf(parts: Surroundings, job: Settings): string[] {
  const driver = driverOf(job.agent);
  if (driver && !findProgram(job.agent, process.env.PATH))
    throw new InputError(`${job.agent} is not on the PATH that Belay was started with. Install it.`);
  const roles = [['planner'], ['judge'], ...job.steps.map(({ name }) => [name, 'worker'])];
  const accesses = roles.map((each) => modelFor(parts, job, each).access);
  const bounds = `${job.iterations} sessions of at most ${formatDuration(job.timeout)} each, and the run's time`;
  const { input, output } = ASSUMED_PRICE;
  return [
    accesses.some((access) => !access) && `The agent's spending is not metered. It is bounded only by ${bounds}.`,
    job.subscription && driver && loginOf(driver) && `The sandbox gets a copy of your login to ${job.agent}.`,
    accesses.some((access) => access && !access.price) &&
      `No price is given, so the budget assumes $${input} and $${output} for a million tokens in and out.`,
  ].filter((line) => typeof line === 'string');
}
