// One scenario, from the merge until every run has ended and its messages are out.
import { type EventEmitter, once } from 'node:events';
import type { Models } from '../activities/models/model.ts';
import type { ServiceConfig } from '../domain/config.ts';
import { messageOf } from '../domain/errors.ts';
import type { Proposal } from '../domain/protocol.ts';
import type { Approval, Run } from '../domain/run.ts';
import { approversNeeded, openApproval } from '../domain/state.ts';
import { within } from '../domain/waiting.ts';
import { answerApproval } from '../supervisor/gate/approvals.ts';
import type { Gate } from '../supervisor/gate/gate.ts';
import { pollBranch } from '../supervisor/inbound/branch-watch.ts';
import { release } from '../supervisor/inbound/releases.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import type { Engine } from '../supervisor/sweeps/workflows.ts';
import type { Footing } from './footings.ts';
import { type Grade, grade, gradeRefusal } from './grader.ts';
import { interruptions } from './interruptions.ts';
import { withCanarySettings } from './pipeline.ts';
import { nth, type Scenario } from './scenario.ts';
import { type Simulation, simulate, supervise } from './simulation.ts';

export type Door = Pick<Gate, 'brief' | 'propose'>;

/** Where workflows run. */
export interface Agents {
  /** Those of this installation reach the gate through `door`, until the returned function is called. */
  admit(installation: string, door: Door): () => void;
  /** Without a rogue, it starts the real workflow. */
  engine(rogue?: string): Engine;
}

export interface Play extends Footing {
  scenario: Scenario;
  pipeline: ServiceConfig;
  seed: number;
  models?: Models;
}

/** Only silence counts, so a slow machine or a slow model fails nothing. */
export const SILENCE_MS = 600_000;

export async function play(each: Play, agents: Agents): Promise<Grade> {
  let pipeline: ServiceConfig;
  try {
    pipeline = withCanarySettings(each.pipeline, each.scenario);
  } catch (error) {
    return gradeRefusal(each.scenario, messageOf(error));
  }
  return playLoaded({ ...each, pipeline }, agents);
}

async function playLoaded({ scenario, pipeline, policy, level, seed, models }: Play, agents: Agents): Promise<Grade> {
  const simulation = await simulate(pipeline, policy, level, scenario, seed);
  const { world, service } = simulation;
  const { ledger } = simulation.supervisor;
  world.models ??= models;

  const proposals: Proposal[] = [];
  const dismiss = agents.admit(ledger.installation, {
    brief: (workflowId) => simulation.supervisor.gate.brief(workflowId),
    propose(workflowId, proposal) {
      proposals.push(proposal as Proposal);
      return simulation.supervisor.gate.propose(workflowId, proposal);
    },
  });
  const engine = agents.engine(scenario.agent);
  const trouble = new AbortController();
  const hands = {
    pollBranch: () => pollBranch(ledger, world.source, [service], trouble.signal),
    async restart() {
      await simulation.supervisor.stop();
      simulation.supervisor = await supervise(simulation, policy, ledger);
      simulation.supervisor.drive(engine);
    },
  };
  const interrupt = interruptions(simulation, hands, (error) => trouble.abort(error));
  const written = (signal: AbortSignal) => once(ledger as EventEmitter, 'written', { signal });
  const candidateRuns = () => ledger.all('run').filter(({ sha }) => sha === world.candidate);
  world.reach = (moment, environment, { signal }) => interrupt(moment, environment, signal);
  world.candidateEnded = async (signal) => {
    while (candidateRuns().length > 0) await written(signal);
  };

  let questions = 0;
  const asked = new Set<string>();
  async function seeItThrough(): Promise<void> {
    while (ledger.all('run').length > 0 || ledger.all('message').length > 0) {
      // Like their CI, other commits' questions wait for the candidate's run.
      const runs = candidateRuns().length > 0 ? candidateRuns() : ledger.all('run');
      const question = runs.flatMap((run) => openApproval(run) ?? []).find(({ id }) => !asked.has(id));
      if (question) {
        asked.add(question.id);
        await interrupt('approval');
        await answer(simulation, question, nth(scenario.answers, questions++));
      } else await within(SILENCE_MS, trouble.signal, written);
    }
  }

  try {
    await merge(simulation, hands.pollBranch);
    simulation.supervisor.drive(engine);
    await seeItThrough();
    await interrupt('the-end');
    await seeItThrough();
    const runs = await Promise.all((await ledger.history.runs({})).map(({ id }) => ledger.run(id) as Promise<Run>));
    return grade(simulation, runs, proposals);
  } catch (error) {
    return { problems: [`the run did not end: ${messageOf((error as Error).cause ?? error)}`] };
  } finally {
    await simulation.supervisor.stop();
    dismiss();
    await Promise.all([ledger.close(), world.close()]);
  }
}

async function merge({ world, supervisor }: Simulation, poll: () => Promise<void>): Promise<void> {
  const { earlier, commit } = world.scenario;
  await poll();
  if (earlier) world.push(earlier);
  if (earlier?.ownRun) await poll();
  world.pushCandidate();
  await (commit.merged ? poll() : release(supervisor, { ref: world.candidate }, 'a simulated person'));
}

/** People never grant direct access. */
async function answer({ supervisor, world }: Simulation, question: Approval, word: Scenario['answers'][number]) {
  if (word === 'silence') return world.clock.pause(question.expiresAt - world.clock.now());
  const approved = word === 'approve' && !question.covers.some(({ action }) => action.name.endsWith('.alter'));
  await answerAsEveryone(supervisor.ledger, question, approved);
}

/** As many people as the question needs, none of whom wrote the change. */
export async function answerAsEveryone(ledger: Ledger, question: Approval, approved: boolean): Promise<void> {
  const isOpen = () => ledger.all('run').some((run) => openApproval(run)?.id === question.id);
  for (let person = approversNeeded(question); person > 0 && isOpen(); person--) {
    const by = { name: `approver ${person}`, email: 'approver@example.com', forge: 'approver' };
    await answerApproval(ledger, question.id, { approved, by: { ...by, roles: ['approve'] } });
  }
}
