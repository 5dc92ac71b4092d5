import { readFileSync } from 'node:fs';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../domain/parse-config.ts';
import { simulatedPipeline } from '../../evals/pipeline.ts';
import { scenarioWith } from '../../evals/scenario.ts';
import { simulate } from '../../evals/simulation.ts';
import { parsePolicy } from '../../policies/rules.ts';
import { workflowIdOf } from '../../supervisor/gate/gate.ts';
import { release } from '../../supervisor/inbound/releases.ts';
import { eventually } from '../support/processes.js';

async function running() {
  const policy = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
  const shop = parseConfig(readFileSync('examples/belay.yaml', 'utf8')).services.get('shop');
  const simulation = await simulate(simulatedPipeline(shop, scenarioWith()), policy, 'on-rails', scenarioWith());
  simulation.world.pushCandidate();
  const { supervisor } = simulation;
  const { ledger, gate } = supervisor;
  onTestFinished(() => supervisor.stop());
  const [{ id }] = await release(supervisor, {}, 'someone');
  const propose = (step, name) =>
    gate.propose(workflowIdOf(ledger, ledger.get('run', id)), { step, action: { name, input: {} }, claims: [] });
  await propose(0, 'change.read');
  const setWritable = (writable) => sql.raw(`pragma query_only = ${!writable}`).execute(ledger.store.db);
  return { ...simulation, ledger, id, propose, setWritable };
}

test('what cannot be recorded is not done', async () => {
  const { world, propose, setWritable } = await running();
  await setWritable(false);
  await expect(propose(1, 'ci.check')).rejects.toThrow();
  expect(world.happenings).toEqual([]);
  await setWritable(true);
  expect(await propose(1, 'ci.check')).toMatchObject({ observation: { result: 'green' } });
});

test('a halt that cannot be recorded still kills and pages, and is recorded when it can be', async () => {
  const { supervisor, world, messages, ledger, id, propose, setWritable } = await running();
  let signal;
  world.ci.check = (_, context) =>
    new Promise((_, reject) => {
      signal = context.signal;
      signal.addEventListener('abort', reject);
    });
  const acting = propose(1, 'ci.check').catch(() => {});
  await eventually('CI to start', () => signal);
  await setWritable(false);

  expect(await supervisor.halts.halt({ scope: { all: true }, by: 'someone' })).toMatchObject({
    recorded: false,
    runs: [id],
  });
  expect(signal.aborted).toBe(true);
  expect(messages.filter(({ page }) => page)).toMatchObject([{ text: expect.stringContaining('cannot be written') }]);
  await acting;
  await setWritable(true);
  expect(await propose(1, 'ci.check')).toMatchObject({ is: 'stop' });
  await eventually('the halt to be recorded', async () => (await ledger.run(id)).ended?.status === 'halted');
});

test('the reserve is given up so that a halt can be written', async () => {
  const { supervisor, ledger, setWritable } = await running();
  await setWritable(false);
  ledger.store.freeReserve = () => setWritable(true);
  expect(await supervisor.halts.halt({ scope: { all: true }, by: 'someone' })).toMatchObject({ recorded: true });
});
