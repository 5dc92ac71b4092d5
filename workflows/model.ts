// The model reasoner. The pipeline's order is the gate's to demand, so the playbook supplies it and a model judges it.
import { MODEL_PLAN, MODEL_REFLECT, MODEL_SCREEN, PROBE } from '../domain/names.ts';
import { pathsToCheck } from '../domain/probes.ts';
import type { Action, Reflection, Step, Turn } from '../domain/protocol.ts';
import { progressOf, READINGS, type ReleaseTask, remainingSteps } from '../domain/release.ts';
import { playbook } from './playbook.ts';
import type { Reasoner } from './reasoner.ts';

/** After either, the playbook finishes the run. */
const MOST_CALLS = 10;
const MOST_FAILURES = 2;

const calling = (name: string, expects: string): Step => ({ action: { name, input: {} }, expects });
const PLAN = calling(MODEL_PLAN, 'the model says what the change touches and what to check');
const REFLECT = calling(MODEL_REFLECT, 'the model says what the results mean');

const same = (one: unknown, other: unknown): boolean => JSON.stringify(one) === JSON.stringify(other);
const isCall = ({ action }: Turn): boolean => action.name === MODEL_PLAN || action.name === MODEL_REFLECT;
const isReading = ({ action }: Turn): boolean => READINGS.some((name) => name === action.name);
const isSurprise = (turn: Turn): boolean =>
  !turn.observation.ok && !isReading(turn) && !['interrupted', 'overtaken'].includes(turn.observation.result);
const stageOf = ({ stages }: ReleaseTask, { input }: Action) => stages.find(({ name }) => name === input.environment);

/** Why the model is consulted no more, if it is not. */
function retirement(history: Turn[]): string | undefined {
  const calls = history.filter(isCall);
  const failures = calls.filter(({ observation }) => !observation.ok && observation.result !== 'interrupted');
  if (failures.length >= MOST_FAILURES) return `The model has failed ${MOST_FAILURES} times`;
  return calls.length >= MOST_CALLS ? `The model has had its ${MOST_CALLS} calls` : undefined;
}

/** The paths that the model has named are requested once, unless it asks again. */
function probing({ probeIn: environment }: ReleaseTask, turns: Turn[], own: Step[]): Step[] {
  const isProbed =
    own.some(({ action }) => action.name === PROBE) ||
    turns.some(
      ({ action, observation }) => action.name === PROBE && !['refused', 'interrupted'].includes(observation.result),
    );
  if (!environment || isProbed || pathsToCheck(turns.map(({ observation }) => observation)).length === 0) return [];
  return [{ action: { name: PROBE, input: { environment } }, expects: 'the paths that the model named answer' }];
}

/** From the history alone, so that a new workflow goes on exactly where the last one was. */
function stepsAfter(task: ReleaseTask, history: Turn[]): Step[] {
  const turns = history.filter(
    ({ action, observation }) => action.name !== MODEL_SCREEN || observation.result === 'refused',
  );
  const pipeline = remainingSteps(task, progressOf(task, turns));
  const last = turns.findLastIndex(isCall);
  const call = turns[last];
  const since = turns.slice(last + 1);
  const { proposal, steps = [] } = call?.observation.thought ?? {};
  if (proposal === 'done') return [];

  // Neither verifying production nor rolling it back may wait for a model.
  const isInProduction = turns.some(
    ({ action, observation }) =>
      stageOf(task, action)?.production && action.name !== 'inspect' && observation.result !== 'refused',
  );
  if (isInProduction || retirement(turns)) return pipeline;
  if (call && !call.observation.ok) return [call.action.name === MODEL_PLAN ? PLAN : REFLECT, ...pipeline];
  if (since.some(isSurprise)) return [REFLECT, ...pipeline];

  const own = steps.slice(since.length);
  const rest = pipeline.filter(({ action }) => !own.some((step) => same(step.action, action)));
  if (proposal === 'investigate' && steps.length > 0) return [...own, REFLECT, ...rest];
  const planned = [...own, ...rest];

  const production = planned.findIndex(({ action }) => stageOf(task, action)?.production);
  // A probe that goes well is not worth a call of its own.
  const hasNews = [...since, ...planned.slice(0, production)].some(
    ({ action }) => stageOf(task, action)?.production === false && action.name !== PROBE,
  );
  if (production >= 0) planned.splice(production, 0, ...probing(task, turns, own), ...(hasNews ? [REFLECT] : []));
  // It plans once CI is green, so that a broken commit is not planned for.
  const first = planned.findIndex(({ action }) => stageOf(task, action));
  if (!call && first >= 0) planned.splice(first, 0, PLAN);
  return planned;
}

function afterCall(history: Turn[]): string {
  const { thought } = (history.at(-1) as Turn).observation;
  if (thought?.proposal === 'done') return 'The model ends the run.';
  const retired = retirement(history);
  if (retired) return `${retired}, so the playbook carries on without it.`;
  return thought ? `The model proposes to ${thought.proposal}.` : 'The model gets another try.';
}

const consulting: Reasoner<ReleaseTask> = {
  plan: async ({ task, history }) => stepsAfter(task, history),

  async reflect(situation, step, remaining): Promise<Reflection> {
    const { task, history } = situation;
    const turn = history.at(-1) as Turn;
    const steps = stepsAfter(task, history);
    const holds = same(steps, stepsAfter(task, history.slice(0, -1)).slice(1));
    const proposal = holds ? 'continue' : steps.length === 0 ? 'end' : 'replan';
    // The model's own words and confidence are in the ledger already, where the gate heeds them.
    if (isCall(turn)) return { understanding: afterCall(history), confidence: 1, doubts: [], proposal };
    return { ...(await playbook.reflect(situation, step, remaining)), proposal };
  },
};

const reasonerFor = ({ model }: ReleaseTask) => (model ? consulting : playbook);

/** The model reasoner for a service that has a model, and else the playbook. */
export const releaseReasoner: Reasoner<ReleaseTask> = {
  plan: (situation) => reasonerFor(situation.task).plan(situation),
  reflect: (situation, ...turn) => reasonerFor(situation.task).reflect(situation, ...turn),
};
