import type { Action } from '../../../domain/protocol.ts';
import { isComplete, remainingSteps } from '../../../domain/release.ts';
import type { Closing, FinalStatus, Finding } from '../../../domain/run.ts';
import { short } from '../../../domain/text.ts';
import type { RunKind } from '../../gate/kind.ts';
import type { Facts } from './facts.ts';

type Verdict = ReturnType<RunKind['outcome']>;

export const remedyIn = (name: string, environment: string): Action => ({ name, input: { environment } });

export function owed(facts: Facts): Action[] {
  const stages = [...facts.progress.stages].reverse();
  // A commit that fails in one production environment comes out of all of them.
  const failedInProduction = stages.some(
    ([name, { failure }]) => facts.isProduction(name) && failure && wasDeployed(facts, name),
  );
  const unsafe = stages.filter(
    ([name, { edited, deployed, next }]) =>
      (edited || deployed) && (next !== 'verified' || (failedInProduction && facts.isProduction(name))),
  );
  // A person has since adopted the commit there, or rolled it back.
  const isSettled = ([name, { deployed, next }]: (typeof stages)[number]) =>
    deployed && next !== 'verified' && facts.environment(name).unverified !== facts.run.sha;
  // Every ending withdraws a canary, even a halt that changes nothing else.
  const withdrawals = stages.filter(([, { shifted }]) => shifted).map(([name]) => remedyIn('withdraw', name));
  const repairs = unsafe
    .filter((stage) => !isSettled(stage))
    .flatMap(([name, { cutOff }]) => [
      ...(cutOff ? [remedyIn('cancel', name)] : []),
      remedyIn(facts.run.closing?.restore ? 'restore' : 'report', name),
    ]);
  return [...withdrawals, ...repairs];
}

const wasDeployed = ({ run }: Facts, environment?: string): boolean =>
  run.actions.some(
    ({ action, effect, finding }) =>
      ['deploy', 'canary'].includes(action.name) &&
      effect &&
      finding?.result !== 'moved' &&
      [undefined, action.input.environment].includes(environment),
  );

/** What the supervisor has done since the agent's last action; of a remedy tried twice, the second try. */
export function remediesTaken({ run }: Facts): (Finding & { name: string; environment: string })[] {
  const thisClosing = run.actions.filter(({ id }) => id.startsWith(`${run.id}/end${run.closings}-`));
  return thisClosing.flatMap(({ action, finding }) =>
    finding ? [{ ...finding, name: action.name, environment: String(action.input.environment) }] : [],
  );
}

export function outcome(facts: Facts): Verdict {
  const closing = facts.run.closing as Closing;
  const remedies = remediesTaken(facts);
  const restores = remedies.filter(({ name }) => name === 'restore' || name === 'withdraw');
  const status = statusOf(facts, closing, restores);
  const reason =
    status === 'released'
      ? releasedTo(facts)
      : [causeOf(facts, closing), ...remedies.map(({ summary }) => summary)].join('; ');
  const last = facts.task.stages.at(-1)?.name;
  const isNew = status === 'released' && !facts.detail('inspect', last)?.repeat;
  const page = closing.cause === 'stopped' || status === 'escalated' || restores.some(({ ok }) => !ok);
  return { status, reason, page, record: status === 'rollback-failed' ? 'reset' : isNew ? 'credit' : 'keep' };
}

function statusOf(facts: Facts, { cause }: Closing, restores: ReturnType<typeof remediesTaken>): FinalStatus {
  const isForAPerson = ({ result, environment }: (typeof restores)[number]) =>
    result === 'left' || (result === 'down' && !facts.isProduction(environment));
  const unrestored = restores.filter(({ ok }) => !ok);
  if (!unrestored.every(isForAPerson)) return 'rollback-failed';
  if (cause === 'halted' || cause === 'stopped') return 'halted';
  if (unrestored.length > 0 || cause === 'escalated') return 'escalated';
  if (cause === 'held') return wasDeployed(facts) ? 'escalated' : 'refused';
  if (cause === 'rejected') return wasDeployed(facts) ? 'halted' : 'refused';
  if (cause === 'superseded') return 'superseded';
  if (isComplete(facts.task, facts.progress)) return 'released';

  const { action, observation } = facts.progress.failure ?? {};
  if (observation?.result === 'overtaken') return 'superseded';
  if (['red', 'malformed'].includes(observation?.result ?? '') && !wasDeployed(facts)) return 'refused';
  if (action?.name === 'canary' && observation?.result === 'rollback') return 'rolled-back';
  // An environment that never answered, or an agent that gave up, says nothing against the commit.
  const isTheCommitsFault = action && action.name !== 'inspect';
  return isTheCommitsFault && restores.some(({ result }) => result === 'restored') ? 'rolled-back' : 'escalated';
}

function causeOf(facts: Facts, closing: Closing): string {
  const failure = facts.progress.failure?.observation.summary.replace(/\.$/, '');
  const last = facts.run.actions.findLast(({ step }) => step !== undefined)?.finding;
  const before = failure ?? (last?.result === 'inconclusive' ? last.summary : undefined);
  if (closing.cause !== 'done') return before ? `${closing.reason}, after this: ${before}` : closing.reason;
  const [next] = remainingSteps(facts.task, facts.progress);
  return (
    failure ??
    `the agent stopped before ${[next?.action.name, next?.action.input.environment].filter(Boolean).join(' in ')}`
  );
}

function releasedTo({ task, run }: Facts): string {
  const excused = run.actions
    .filter(({ finding }) => finding?.result === 'flaky')
    .map(({ finding }) => `; excused ${finding?.summary}`);
  const cutOff = run.actions
    .filter(({ finding }) => finding?.result === 'found-deployed')
    .map(({ finding }) => `; ${finding?.summary}`);
  return `${short(task.sha)} is verified in ${task.stages.map(({ name }) => name).join(' and ')}${[...excused, ...cutOff].join('')}`;
}
