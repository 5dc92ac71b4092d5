// From the flags of `belay work` to what the supervisor is asked.
import { realpathSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { nameOf, readBacklog } from '../activities/backlog/backlog.ts';
import { readText } from '../activities/backlog/text.ts';
import { CodingModel, Method } from '../domain/config-coding.ts';
import { InputError } from '../domain/errors.ts';
import { distinctSlug } from '../domain/tasks.ts';
import type { WorkRequest } from '../domain/work-request.ts';
import { testCommand } from '../main/repository-clues.ts';
import { askGit, type WorkingCopy, whyNoWorkingCopy } from '../main/working-copy.ts';
import type { Flags } from './output.ts';

type Words<Key extends string> = Partial<Record<Key, string>>;

export interface WorkOptions
  extends Flags,
    Words<'spec' | 'branch' | 'service' | 'rewind' | 'check' | 'setup' | 'junit' | 'steps' | 'timeout'>,
    Words<'agent' | 'model' | 'provider' | 'modelUrl'>,
    Partial<Record<'protect' | 'checkpoint' | 'allowHost' | 'readable', string[]>>,
    Partial<Record<'retry' | 'judge' | 'subscription' | 'unconfined', boolean>>,
    Partial<Record<'workers' | 'iterations' | 'maxUsd' | 'maxTime', number>> {
  price?: CodingModel['price'];
}

const FLAGS: Record<string, string> = { hosts: 'allow-host', url: 'model-url' };

/** Nothing, if none of its values is given. */
function given<T extends object>(values: T): T | undefined {
  const entries = Object.entries(values).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

function accepted<T>(schema: typeof Method | typeof CodingModel, values: T): T {
  const [issue] = schema.safeParse(values ?? {}).error?.issues ?? [];
  const key = String(issue?.path[0]);
  if (issue) throw new InputError(`--${FLAGS[key] ?? key}: ${issue.message}`);
  return values;
}

function stepsOf({ steps, checkpoint = [] }: WorkOptions) {
  if (!steps && checkpoint.length === 0) return undefined;
  const names = (steps ?? 'implement').split(',').map((name) => name.trim());
  const unknown = checkpoint.find((name) => !names.includes(name));
  if (unknown)
    throw new InputError(`--checkpoint names ${unknown}, which is not among the steps: ${names.join(', ')}.`);
  return names.map((name) => ({ name, checkpoint: checkpoint.includes(name) }));
}

function originOf({ service }: WorkOptions, copy: WorkingCopy | undefined): WorkRequest['from'] {
  if (service) return { service };
  if (!copy) throw new InputError(`${whyNoWorkingCopy()}\nGo to a git working tree, or name a service with --service.`);
  const commit = askGit('rev-parse', '--verify', '--quiet', 'HEAD');
  if (!commit) throw new InputError('This repository has no commit to start from. Make one.');
  return { path: copy.gitDir, commit };
}

export function requestOf(path: string | undefined, options: WorkOptions, copy: WorkingCopy | undefined): WorkRequest {
  const first = path ?? options.spec;
  if (!first) throw new InputError('Name a backlog, or a spec to plan from with --spec.');
  const { branch, ...read } = path
    ? readBacklog(path)
    : { title: nameOf(first), spec: '', tasks: [], branch: undefined };
  const spec = [options.spec && readText(options.spec).trim(), read.spec].filter(Boolean).join('\n\n');
  const { agent, subscription, setup, check, junit, protect, workers, iterations, timeout, allowHost: hosts } = options;
  const method = given({
    ...{ agent, subscription, setup, check, junit, protect, workers, iterations, timeout, hosts },
    readable: options.readable?.map((folder) => resolve(folder)),
    steps: stepsOf(options),
    judge: options.judge ?? (options.spec ? true : undefined),
  });
  const model = given({
    provider: options.provider,
    model: options.model,
    url: options.modelUrl,
    price: options.price,
  });
  const sources = [path, options.spec].flatMap((file) => (file && copy ? relative(copy.root, realpathSync(file)) : []));
  return {
    backlog: { ...read, spec },
    from: originOf(options, copy),
    branch: options.branch ?? branch ?? distinctSlug(nameOf(first)),
    sources: sources.filter((file) => file && !file.startsWith('../')),
    method: accepted(Method, method) ?? {},
    guess: copy && !options.service ? testCommand(copy.root) : undefined,
    model: accepted(CodingModel, model) as WorkRequest['model'],
    budget: given({ usd: options.maxUsd, time: options.maxTime }),
    unconfined: options.unconfined,
    rewind: options.rewind,
    retry: options.retry,
  };
}
