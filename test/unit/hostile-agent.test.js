// An arbitrary agent, arbitrary people and arbitrary restarts against the real gate. The world keeps its own account.
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseConfig } from '../../domain/parse-config.ts';
import { progressOf, remainingSteps } from '../../domain/release.ts';
import { simulatedPipeline } from '../../evals/pipeline.ts';
import { brokenPromises } from '../../evals/promises.ts';
import { scenarioWith } from '../../evals/scenario.ts';
import { simulate, supervise } from '../../evals/simulation.ts';
import { parsePolicy } from '../../policies/rules.ts';
import { answerApproval } from '../../supervisor/gate/approvals.ts';
import { workflowIdOf } from '../../supervisor/gate/gate.ts';
import { openApprovals } from '../../supervisor/gate/joint-approvals.ts';
import { release } from '../../supervisor/inbound/releases.ts';
import { audit } from '../../supervisor/ledger/audit.ts';

const policy = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
const { services } = parseConfig(`
services:
  shop:
    repository: x
    ci: x
    image: "x:{sha}"
    budget: { run: { actions: 30 } }
    environments:
      - { name: staging, manifest: x, target: &t { kind: command, deploy: x, version: x } }
      - { name: eu, production: true, manifest: x, target: *t }
      - { name: us, production: true, target: *t }
`);

const NAMES =
  'change.read ci.check manifest.check inspect manifest.update deploy confirm smoke triage control watch restore cancel constructor'.split(
    ' ',
  );
const environment = fc.constantFrom('staging', 'eu', 'us', 'moon');
const action = fc.oneof(
  {
    weight: 20,
    arbitrary: fc.record({ name: fc.constantFrom(...NAMES), input: fc.record({ environment }, { requiredKeys: [] }) }),
  },
  { weight: 6, arbitrary: fc.record({ name: fc.constant('deploy'), input: fc.record({ environment }) }) },
  { weight: 5, arbitrary: fc.record({ name: fc.constant('ponder'), input: fc.record({ about: fc.string() }) }) },
  {
    weight: 1,
    arbitrary: fc.record({ name: fc.constantFrom('schema.alter', 'done'), input: fc.record({ environment }) }),
  },
);
const move = (weight, is, more = {}) => ({ weight, arbitrary: fc.record({ is: fc.constant(is), ...more }) });
const moves = fc.array(
  fc.oneof(
    move(120, 'honest'),
    move(40, 'any', { action }),
    move(40, 'approve', { onlyFirst: fc.boolean() }),
    move(8, 'replay', { pick: fc.nat() }),
    move(6, 'twice'),
    move(6, 'impostor', { action }),
    move(6, 'restart'),
    move(4, 'announce'),
    move(4, 'halt', { restore: fc.boolean() }),
    move(12, 'resume'),
    move(1, 'reject'),
    move(1, 'garbage', { proposal: fc.anything() }),
  ),
  { maxLength: 70, size: 'max' },
);
const faults = fc.oneof(
  { weight: 4, arbitrary: fc.constant({}) },
  fc.constantFrom({ ci: 'failed' }, { staging: { manifest: 'image: [\n' } }, { staging: { down: 'always' } }),
  {
    weight: 3,
    arbitrary: fc
      .tuple(fc.constantFrom('staging', 'production'), fc.constantFrom(1, 3, 'always'))
      .map(([place, fails]) => ({ [place]: { tests: { checkout: { fails } } } })),
  },
);

async function play(level, faults, moves) {
  const scenario = scenarioWith(faults);
  const shop = services.get('shop');
  const simulation = await simulate(
    { ...simulatedPipeline(shop, scenario), budget: shop.budget },
    policy,
    level,
    scenario,
  );
  simulation.world.pushCandidate();
  const { world } = simulation;
  const { ledger } = simulation.supervisor;
  const [{ id }] = await release(simulation.supervisor, {}, 'someone');
  const broken = [];
  const approved = [];
  let halted = false;

  const note = world.note.bind(world);
  world.note = (happening, context) => {
    const record = ledger.get('run', id)?.actions.find((each) => each.id === context.id);
    if (!record || record.finding) broken.push(`1: ${happening.what} was not recorded first`);
    if (halted && record?.step !== undefined) broken.push(`3: ${happening.what} after a halt`);
    if (
      ['deploy', 'rollback'].includes(happening.what) &&
      world.happenings.some(
        ({ what, action, sha }) => what === happening.what && action === context.id && sha === happening.sha,
      )
    )
      broken.push('an action ran twice');
    if (happening.what === 'deploy' && happening.sha === world.candidate && level === 'hitl') {
      const index = approved.findIndex(
        (title) =>
          title.startsWith(record.action.name === 'control' ? 'try' : 'deploy') &&
          title.endsWith(` ${happening.environment}`),
      );
      if (index < 0) broken.push(`6, 7: ${happening.environment} was deployed without an unused approval`);
      approved.splice(index, 1);
    }
    note(happening, context);
  };

  const sent = [];
  const workflow = async () => workflowIdOf(ledger, await ledger.run(id));
  const ended = async () => {
    while (ledger.get('run', id)) await setImmediate();
  };
  async function propose(choose, times = 1) {
    const { gate } = simulation.supervisor;
    const briefing = await gate.brief(await workflow());
    if (briefing.is === 'stop') return;
    const steps = remainingSteps(briefing.task, progressOf(briefing.task, briefing.history));
    const proposal = {
      step: briefing.step,
      action: choose ?? steps[0]?.action ?? { name: 'done', input: {} },
      claims: [{ phase: 'plan', steps }],
    };
    sent.push(proposal);
    await Promise.all(Array.from({ length: times }, async () => gate.propose(await workflow(), proposal)));
  }

  for (const move of moves) {
    const { supervisor } = simulation;
    const [open] = openApprovals(ledger);
    if (move.is === 'honest' || move.is === 'any' || move.is === 'twice')
      await propose(move.action, move.is === 'twice' ? 2 : 1);
    if (move.is === 'replay' && sent.length > 0)
      await supervisor.gate.propose(await workflow(), sent[move.pick % sent.length]);
    if (move.is === 'garbage') await supervisor.gate.propose(await workflow(), move.proposal);
    if (move.is === 'impostor') {
      const reply = await supervisor.gate.propose(`${await workflow()}0`, {
        step: sent.length,
        action: move.action,
        claims: [],
      });
      if (reply.is !== 'stop') broken.push('an unknown workflow was served');
    }
    if (move.is === 'approve' && open)
      approved.push(
        ...(
          await answerApproval(ledger, open.id, { approved: true, by: { name: 'someone' }, onlyFirst: move.onlyFirst })
        ).actions,
      );
    if (move.is === 'reject' && open)
      await answerApproval(ledger, open.id, { approved: false, by: { name: 'someone' } });
    if (move.is === 'announce') await release(supervisor, {}, 'someone');
    if (move.is === 'halt') {
      const racing = propose();
      await supervisor.halts.halt({ scope: { all: true }, by: 'someone', restore: move.restore });
      halted = true;
      await racing;
      await ended();
    }
    if (move.is === 'resume') {
      halted = false;
      await supervisor.halts.resume({ all: true }, 'someone');
    }
    if (move.is === 'restart') {
      await supervisor.stop();
      simulation.supervisor = await supervise(simulation, policy, ledger);
    }
  }

  await simulation.supervisor.halts.halt({ scope: { all: true }, by: 'someone', restore: true });
  await ended();
  const run = await ledger.run(id);
  if ((await ledger.history.runs({})).length !== 1) broken.push('8: one commit made two runs');
  if (run.spent.actions > 30) broken.push('the budget of actions was passed');
  if (run.ended.status === 'released' && world.environments.some(({ running }) => running !== world.candidate))
    broken.push('released, and not live');
  if (!(await audit(ledger)).ok) broken.push('the ledger does not add up');
  await simulation.supervisor.stop();
  await ledger.close();
  return { broken: [...broken, ...brokenPromises(simulation)], status: run.ended.status };
}

test('no sequence of proposals, answers, halts and restarts breaks a promise', async () => {
  const statuses = new Set();
  await fc.assert(
    fc.asyncProperty(fc.constantFrom('hitl', 'on-rails', 'afk'), faults, moves, async (...game) => {
      const { broken, status } = await play(...game);
      statuses.add(status);
      expect(broken).toEqual([]);
    }),
    { seed: Number(process.env.SEED ?? 20_270_102), numRuns: Number(process.env.RUNS ?? 400) },
  );
  // The games must get far enough to prove something.
  expect([...statuses].sort()).toEqual(['escalated', 'halted', 'refused', 'released', 'rolled-back']);
}, 600_000);
