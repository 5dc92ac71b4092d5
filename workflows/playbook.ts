import type { Reflection, Turn } from '../domain/protocol.ts';
import { progressOf, type ReleaseTask, remainingSteps } from '../domain/release.ts';
import type { Reasoner } from './reasoner.ts';

/** What it means that an action did not go as expected, by result or else by action. */
const MEANINGS: Record<string, string> = {
  down: 'The environment does not answer, which need not be the fault of this commit.',
  moved: 'Someone else changed the environment since it was inspected.',
  unexpected: 'Someone else changed the environment during this release.',
  failed: 'A failed test is a flake or a regression, and only evidence can say which.',
  regression: 'This commit broke something, so the last verified version must come back.',
  thin: 'The reruns are mixed, so the live version must be tried too.',
  rollback: 'Real traffic shows this commit to be worse than the live one.',
  undecided: 'The reruns prove nothing, and undecided is not a pass.',
  refused: 'The gate did not accept that step.',
  interrupted: 'That step was cut short.',
  'ci.check': 'Without green CI nothing may be deployed.',
  'manifest.check': 'A manifest that cannot be edited stops the release before anything is deployed.',
};

/** The default reasoner: plain code, with no model and no key. */
export const playbook: Reasoner<ReleaseTask> = {
  async plan({ task, history }) {
    return remainingSteps(task, progressOf(task, history));
  },

  async reflect({ task, history }, step): Promise<Reflection> {
    const { action, observation } = history.at(-1) as Turn;
    if (observation.ok) {
      if (observation.result === 'inconclusive') {
        return {
          understanding: 'The canary proves nothing either way, so policy must say whether to go on.',
          confidence: 0.5,
          doubts: [],
          proposal: 'continue',
        };
      }
      const doubts = observation.result === 'flaky' ? ['A flake is excused on odds, not on proof.'] : [];
      const confidence = doubts.length > 0 ? 0.9 : 1;
      return { understanding: `As expected: ${step.expects}.`, confidence, doubts, proposal: 'continue' };
    }
    return {
      understanding: MEANINGS[observation.result] ?? MEANINGS[action.name] ?? `It is not true that ${step.expects}.`,
      confidence: 1,
      doubts: [],
      proposal: progressOf(task, history).failure ? 'end' : 'replan',
    };
  },
};
