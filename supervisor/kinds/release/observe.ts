// `mode: observe`: the same checks on what the team's own pipeline deploys, and a note of what Belay would have done.
import type { ServiceConfig } from '../../../domain/config.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Event } from '../../../domain/events.ts';
import type { Action } from '../../../domain/protocol.ts';
import { isComplete } from '../../../domain/release.ts';
import type { Closing, Finding, Run } from '../../../domain/run.ts';
import { environmentState, type State } from '../../../domain/state.ts';
import { formatDuration, short } from '../../../domain/text.ts';
import { lookUntil } from '../../../domain/waiting.ts';
import { explain } from '../../../policies/rules.ts';
import type { Authority } from '../../gate/authority.ts';
import type { RunKind } from '../../gate/kind.ts';
import { inEnvironment } from './define.ts';
import { remediesTaken, remedyIn } from './ending.ts';
import type { Facts, Sighting } from './facts.ts';
import { liveEnvironment } from './prepare.ts';
import { describe, look, sightingOf } from './versions.ts';

/** What the gate would say of that action, if this run were a release. */
export type Ruler = (run: Run, action: Action) => Authority;

/** Results that say nothing of the commit. */
const NO_VERDICT = ['overtaken', 'unexpected', 'stale', 'down', 'error', 'unknown'];

/** Watches until the environment is in the wanted state, or has gone on to a later commit. */
function watchFor(isLive: boolean, ms: number, environment: string, facts: Facts, context: ActionContext) {
  const { sha } = facts.run;
  const lookAgain = async () => {
    const reading = await look(facts, environment, context, 'trusted');
    const { running } = reading;
    const isPast = !!running && running !== sha && (await facts.world.source.isAncestor(sha, running, context.signal));
    return { reading, isPast, isAsWanted: reading.down === undefined && (running === sha) === isLive };
  };
  return lookUntil(ms, context.signal, lookAgain, ({ isPast, isAsWanted }) => isPast || isAsWanted);
}

const patienceOf = ({ service }: Facts): number => (service as ServiceConfig).deadlines.pipeline;

const follow = (rule: Ruler) =>
  inEnvironment({
    step: 'follow',
    effect: 'read',
    title: (environment, sha) => `wait for the pipeline to deploy ${sha} to ${environment}`,
    async perform(environment, facts, context): Promise<Finding<Sighting>> {
      const { answer, reasons } = rule(facts.run, { name: 'deploy', input: { environment } });
      if (answer === 'deny')
        return {
          ok: false,
          result: 'denied',
          summary: `policy forbids a deploy to ${environment}: ${explain(reasons)}`,
        };
      const asks = answer === 'ask' ? reasons.filter(({ rule }) => rule !== 'hitl') : [];
      const would = `Belay would have deployed to ${environment}${asks.length > 0 ? ` after asking, because ${explain(asks)}` : ''}`;

      const left = facts.run.admittedAt + patienceOf(facts) - Date.now();
      const { reading, isPast, isAsWanted } = await watchFor(true, left, environment, facts, context);
      const detail = sightingOf(reading);
      if (isAsWanted) return { ok: true, result: 'followed', summary: `${would}, and the pipeline did`, detail };
      const result = isPast ? 'overtaken' : reading.down === undefined ? 'undeployed' : 'down';
      const when = isPast ? 'by now' : `${formatDuration(patienceOf(facts))} after the merge`;
      return { ok: false, result, summary: `${would}, but ${when} ${describe(environment, reading)}`, detail };
    },
  });

/** Belay would have stopped this commit. Did the team? */
const compare = inEnvironment({
  effect: 'read',
  title: (environment) => `see what the pipeline does in ${environment}`,
  async perform(environment, facts, context): Promise<Finding<Sighting>> {
    const isOut = facts.stage(environment).deployed;
    const { reading, isPast } = await watchFor(!isOut, patienceOf(facts), environment, facts, context);
    const isUnclear = reading.down !== undefined || isPast;
    const result = isUnclear ? 'unclear' : reading.running === facts.run.sha ? 'disagreed' : 'agreed';
    const words = {
      agreed: 'so did the team',
      disagreed: 'the team did not',
      unclear: 'what the team made of it is unclear',
    };
    const summary = `${words[result]}: ${describe(environment, reading)}`;
    return { ok: result === 'agreed', result, summary, detail: sightingOf(reading) };
  },
});

function wouldHaveStopped({ progress: { failure }, run }: Facts): boolean {
  return (
    run.closing?.cause === 'done' && !!failure && ![...NO_VERDICT, 'undeployed'].includes(failure.observation.result)
  );
}

function outcome(facts: Facts): ReturnType<RunKind['outcome']> {
  const { cause, reason } = facts.run.closing as Closing;
  const { failure } = facts.progress;
  const ended = (status: 'observed' | 'halted' | 'superseded', reason: string, isAgreed = false) =>
    ({ status, reason, record: isAgreed ? 'agreed' : 'keep', page: false }) as const;

  if (cause === 'halted' || cause === 'stopped') return ended('halted', reason);
  if (cause === 'superseded') return ended('superseded', reason);
  if (isComplete(facts.task, facts.progress))
    return ended('observed', `Belay would have released ${short(facts.run.sha)}, and so did the team`, true);
  if (!wouldHaveStopped(facts))
    return ended(
      failure?.observation.result === 'overtaken' ? 'superseded' : 'observed',
      failure?.observation.summary ?? reason,
    );
  const [compared] = remediesTaken(facts);
  const verdict = `Belay would have stopped ${short(facts.run.sha)} (${failure?.observation.summary})`;
  return ended('observed', `${verdict}; ${compared?.summary}`, compared?.ok);
}

/** A version that the pipeline put there is no drift, and one that Belay only watched fail is not its own failure. */
export const forObservers = (events: Event[], state: State, isProduction: (environment: string) => boolean): Event[] =>
  events.flatMap((event) => {
    if (['message.queued', 'trust.lost', 'service.held'].includes(event.type)) return [];
    return event.type === 'environment.seen' && isProduction(event.environment)
      ? [event, ...takenBack(event, state)]
      : event;
  });

/** The team has rolled back a version that Belay would have released. */
function takenBack({ service, environment, running }: Event & { type: 'environment.seen' }, state: State): Event[] {
  const before = environmentState(state, service, environment);
  const [live, ...earlier] = before.verified.map(({ sha }) => sha);
  if (before.running !== live || !running || !earlier.includes(running)) return [];
  return [
    { type: 'environment.restored', service, environment, sha: running },
    { type: 'trust.lost', service, why: `the team rolled back ${short(live)}, which Belay would have released` },
  ];
}

export const observeKind = (release: RunKind<Facts>, rule: Ruler): RunKind<Facts> => ({
  ...release,
  actions: {
    ...Object.fromEntries(Object.entries(release.actions).filter(([, { effect }]) => effect !== 'change')),
    follow: { ...follow(rule), isIdle: true },
  },
  remedies: { compare },
  establish: (record, facts) =>
    forObservers(release.establish(record, facts), facts.state, (name) => facts.isProduction(name)),
  owed(facts) {
    const failedIn = facts.progress.failure?.action.input.environment;
    const isInProduction = typeof failedIn === 'string' && facts.isProduction(failedIn);
    return wouldHaveStopped(facts)
      ? [remedyIn('compare', isInProduction ? failedIn : liveEnvironment(facts.service as ServiceConfig))]
      : [];
  },
  outcome,
});
