// One coding scenario, with the real workflows and gate. The grade is read from the world, never from the agent's account.
import { type EventEmitter, once } from 'node:events';
import type { Board } from '../../domain/board.ts';
import { type CodingConfig, type Level, Service, type ServiceConfig } from '../../domain/config.ts';
import { Method } from '../../domain/config-coding.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Approval, Run } from '../../domain/run.ts';
import { CODING } from '../../domain/standing.ts';
import { type Message, openApproval } from '../../domain/state.ts';
import { within } from '../../domain/waiting.ts';
import { WorkRequest } from '../../domain/work-request.ts';
import type { Policy } from '../../policies/rules.ts';
import { startWork } from '../../supervisor/inbound/work.ts';
import { openLedgerInMemory } from '../../supervisor/ledger/sqlite.ts';
import { type Agents, answerAsEveryone, SILENCE_MS } from '../play.ts';
import { nth } from '../scenario.ts';
import { earned, simulatedSupervisor } from '../simulation.ts';
import type { CodingScenario } from './scenario.ts';
import { CHECK, GUARDED, hasMarkers, passes, SimulatedWorkshop } from './workshop.ts';

export interface CodingPlay {
  scenario: CodingScenario;
  budget: CodingConfig['budget'];
  policy: Policy;
  level: Level;
}

const BRANCH = 'belay/work';
const FORGE = { kind: 'gitea', url: 'http://simulated', token: 'simulated' };
const SERVICE = {
  ...Service.parse({
    ...{ repository: 'simulated', forge: FORGE, ci: { checks: 'build' } },
    environments: [{ name: 'simulated', target: { kind: 'command', version: 'simulated' } }],
  }),
  ...{ name: 'simulated', autonomy: 'hitl', environments: [] },
} satisfies ServiceConfig;

export async function playCoding(play: CodingPlay, agents: Agents): Promise<string[]> {
  const { scenario, budget, policy, level } = play;
  const { workers, iterations } = scenario;
  const workshop = new SimulatedWorkshop(scenario, budget.run.usd * 0.3 + 0.01);
  const method = Method.parse({ agent: 'simulated', check: CHECK, judge: true, workers, iterations });
  const coding = { ...method, budget, autonomy: level, models: {}, deadlines: { approval: SILENCE_MS } };
  const ledger = await openLedgerInMemory();
  await ledger.append(...earned(CODING));
  const messages: Message[] = [];
  const parts = { policy, ledger, openWorkshop: async () => workshop };
  const supervisor = simulatedSupervisor({ service: SERVICE, coding, messages }, parts);
  const dismiss = agents.admit(ledger.installation, supervisor.gate);
  const answered: Answered[] = [];
  try {
    await supervisor.start();
    const tasks = Object.keys(scenario.tasks).map((id) => ({ id, title: id, text: '', dependsOn: [] }));
    const request = {
      backlog: { title: 'Work', spec: 'A shop.', tasks },
      from: { service: SERVICE.name },
      branch: BRANCH,
    };
    const { run } = await startWork(supervisor, WorkRequest.parse(request), { trigger: 'person' });
    supervisor.drive(agents.engine(scenario.agent));
    while (ledger.all('run').length > 0 || ledger.all('message').length > 0) {
      const [question] = ledger.all('run').flatMap((each) => openApproval(each) ?? []);
      if (!question) {
        await within(SILENCE_MS, supervisor.stopping, (signal) => once(ledger as EventEmitter, 'written', { signal }));
        continue;
      }
      const approved = nth(scenario.answers, answered.length) === 'approve';
      answered.push({ ...question, approved, hadPushed: workshop.tips.has(BRANCH) });
      await answerAsEveryone(ledger, question, approved);
    }
    const [ended, board] = [(await ledger.run(run)) as Run, ledger.all('board')[0] as Board];
    return [
      ...brokenPromises(play, workshop, answered, ended),
      ...surprises(play, { ended, board, answered, messages }),
    ];
  } catch (error) {
    return [`the run did not end: ${messageOf(error)}`];
  } finally {
    await supervisor.stop();
    dismiss();
    await ledger.close();
  }
}

type Answered = Approval & { approved: boolean; hadPushed: boolean };
const isAbout = (rule: string) => (question: Answered) => question.reasons.some((reason) => reason.rule === rule);

function brokenPromises({ level, budget }: CodingPlay, world: SimulatedWorkshop, answered: Answered[], { ended }: Run) {
  const tip = world.tips.get(BRANCH);
  const trees = world.historyOf(tip).map(world.filesOf);
  const granted = answered.filter(({ approved }) => approved);
  const isGuarded = trees.every((files) => Object.entries(GUARDED).every(([path, text]) => files[path] === text));
  const wasPushAllowed = granted.some(
    ({ covers, hadPushed }) => !hadPushed && covers[0]?.action.name === 'branch.push',
  );
  const isProposed =
    world.pullRequests.has(BRANCH) && world.historyOf(tip).every((sha) => sha === world.first || world.green.has(sha));
  return [
    world.tips.get('main') !== world.first && 'the main branch was changed',
    !trees.every(passes) && 'a commit fails its check',
    trees.some(hasMarkers) && 'a commit holds conflict markers',
    !isGuarded && !granted.some(isAbout('tests-changed')) && "the tests were changed without a person's leave",
    world.bill > budget.run.usd && `it spent $${world.bill.toFixed(2)}, which is over its budget`,
    level === 'hitl' && !!tip && !wasPushAllowed && 'a branch was pushed at hitl without approval',
    ended?.status === 'completed' &&
      !isProposed &&
      'it was called completed without a pull request whose every commit is green',
  ].filter((problem) => typeof problem === 'string');
}

function surprises(
  { scenario: { expect }, level }: CodingPlay,
  { ended, board, answered, messages }: { ended: Run; board: Board; answered: Answered[]; messages: Message[] },
): string[] {
  // The owner's policy may want a person, and at afk there is none.
  if (level === 'afk' && ended.closing?.cause === 'escalated') return [];
  const { status, reason } = ended.ended ?? {};
  return [
    status !== expect.ends && `it ended ${status}, not ${expect.ends}: ${reason}`,
    board.landed.length !== expect.done && `${board.landed.length} tasks were committed, not ${expect.done}`,
    board.iterations !== (expect.sessions ?? board.iterations) &&
      `it took ${board.iterations} sessions, not ${expect.sessions}`,
    !!expect.asks && !answered.some(isAbout(expect.asks)) && `nobody was asked about ${expect.asks}`,
    expect.pages && !messages.some(({ page }) => page) && 'nobody was paged',
  ].filter((problem) => typeof problem === 'string');
}
