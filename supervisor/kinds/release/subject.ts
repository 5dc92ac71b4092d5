// What a model is shown of a release.
import { messageOf } from '../../../domain/errors.ts';
import { PROBE } from '../../../domain/names.ts';
import type { Action } from '../../../domain/protocol.ts';
import { remainingSteps } from '../../../domain/release.ts';
import type { ActionRecord } from '../../../domain/run.ts';
import { short } from '../../../domain/text.ts';
import { PROMPTS, type Section } from '../../../policies/prompts.ts';
import type { Subject } from '../thinking/call.ts';
import { summarise } from './change.ts';
import type { Facts } from './facts.ts';
import { readerOf } from './reading.ts';

/** Older reads leave the context, and only their summaries stay. */
const READS_KEPT = 5;

export const subjectOf = (facts: Facts): Subject => ({
  run: facts.run,
  config: facts.service?.models,
  models: facts.world.models,
  redact: facts.world.redact,
  job: PROMPTS.release,
  facts: (signal) => recorded(facts, signal),
  workings: (signal) => workings(facts, signal),
  actionOf: (name, argument) => ({
    name,
    input: argument ? { [readerOf(name)?.parameter ?? 'environment']: argument } : {},
  }),
});

const spelt = ({ name, input }: Action): string => [name, ...Object.values(input)].join(' ');
const listing = (heading: string, lines: string[]): Section => ({ heading, text: lines.join('\n') });
const results = (heading: string, records: ActionRecord[]): Section => ({
  ...listing(
    heading,
    records.map(
      ({ step, action, finding }) => `${step ?? '-'}. ${spelt(action)}: ${finding?.result}: ${finding?.summary}`,
    ),
  ),
  keep: 'end',
});

const finished = ({ run }: Facts) => run.actions.filter(({ effect, finding }) => finding && effect !== 'think');
/** A read or a refused action holds words of the agent's choosing. */
const isAgents = ({ action, effect }: ActionRecord): boolean =>
  !effect || action.name === PROBE || !!readerOf(action.name);

async function recorded(facts: Facts, signal: AbortSignal): Promise<Section[]> {
  const { service, sha, stages } = facts.task;
  const change = facts.changeFor();
  return [
    listing('The release', [
      `${service} ${short(sha)}: ${summarise(change)}`,
      ...stages.map(
        ({ name, production }) =>
          `${name}${production ? ' (production)' : ''} runs ${short(facts.environment(name).running)}`,
      ),
    ]),
    listing(
      'Pull requests',
      change.pullRequests.map(({ number, title, author }) => `#${number} ${title} (${author})`),
    ),
    listing(
      'Commits',
      change.commits.map(({ sha, title, author }) => `${short(sha)} ${title} (${author})`),
    ),
    listing('Files', change.files),
    await read('The diff', { name: 'diff.read', input: {} }, facts, signal),
    results(
      'Results so far',
      finished(facts).filter((record) => !isAgents(record)),
    ),
  ];
}

async function workings(facts: Facts, signal: AbortSignal): Promise<Section[]> {
  const { actions } = facts.run;
  const lastAnswer = actions.findLastIndex(({ finding }) => finding?.thought);
  const reads = actions.slice(lastAnswer + 1).filter(({ action, finding }) => finding?.ok && readerOf(action.name));
  const latest = reads
    .slice(-READS_KEPT)
    .map(({ step, action }) => read(`What step ${step} read`, action, facts, signal));
  return [
    listing(
      'Policy',
      facts.setup.policy.rules.map(({ reason, when, answer }) => `${reason.rule}: ${answer} when ${when.source}`),
    ),
    listing(
      'The remaining steps',
      remainingSteps(facts.task, facts.progress).map(({ action }) => spelt(action)),
    ),
    { heading: 'Actions to investigate with', text: PROMPTS.releaseActions },
    results('Your own steps', finished(facts).filter(isAgents)),
    ...(await Promise.all(latest)),
  ];
}

async function read(heading: string, { name, input }: Action, facts: Facts, signal: AbortSignal): Promise<Section> {
  const reader = readerOf(name);
  const text = await reader?.text(String(input[reader.parameter] ?? ''), facts, signal).catch((error) => {
    signal.throwIfAborted();
    return `It could not be read: ${messageOf(error)}`;
  });
  return { heading, text: text ?? '', keep: reader?.keep };
}
