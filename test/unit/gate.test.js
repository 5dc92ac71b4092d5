// Guards of the promises that an honest agent meets only when the timing is against it.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../domain/parse-config.ts';
import { progressOf, remainingSteps } from '../../domain/release.ts';
import { simulatedPipeline } from '../../evals/pipeline.ts';
import { scenarioWith } from '../../evals/scenario.ts';
import { simulate } from '../../evals/simulation.ts';
import { parsePolicy } from '../../policies/rules.ts';
import { answerApproval } from '../../supervisor/gate/approvals.ts';
import { workflowIdOf } from '../../supervisor/gate/gate.ts';
import { openApprovals } from '../../supervisor/gate/joint-approvals.ts';
import { release } from '../../supervisor/inbound/releases.ts';

const policy = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
const shop = parseConfig(`
services:
  shop:
    repository: x
    ci: x
    environments: [{ name: production, target: { kind: command, deploy: x, version: x } }]
`).services.get('shop');

async function gateAt(level, faults) {
  const scenario = scenarioWith(faults);
  const { supervisor, world } = await simulate(simulatedPipeline(shop, scenario), policy, level, scenario);
  const { ledger, gate } = supervisor;
  onTestFinished(() => supervisor.stop().then(() => ledger.close()));
  world.pushCandidate();
  return {
    ...{ supervisor, ledger, world },
    /** Follows the playbook until the gate says wait or stop. */
    async goOn() {
      const [{ id }] = await release(supervisor, {}, 'someone');
      const workflow = workflowIdOf(ledger, await ledger.run(id));
      for (;;) {
        const { is, task, history, step } = await gate.brief(workflow);
        if (is === 'stop') return is;
        const [{ action } = { action: { name: 'done', input: {} } }] = remainingSteps(task, progressOf(task, history));
        const reply = await gate.propose(workflow, { step, action, claims: [] });
        if (reply.is !== 'done') return reply.is;
      }
    },
    approve: () => answerApproval(ledger, openApprovals(ledger)[0].id, { approved: true, by: { name: 'someone' } }),
    deploys: () => world.happenings.filter(({ what }) => what === 'deploy').map(({ environment }) => environment),
  };
}

test('a run that is admitted during a halt starts nothing, though its agent asks', async () => {
  const { supervisor, world, goOn } = await gateAt('on-rails');
  await supervisor.halts.halt({ scope: { all: true }, by: 'someone' });
  expect([await goOn(), world.happenings]).toEqual(['stop', []]);
});

test.each([
  ['it has expired', ({ world }) => world.clock.pause(shop.deadlines.approval)],
  [
    'production is on another version',
    ({ ledger, world }) =>
      ledger.append({ type: 'environment.seen', service: 'shop', environment: 'production', running: world.hotfix }),
  ],
])('an approval is void once %s', async (_, meanwhile) => {
  const rig = await gateAt('hitl');
  await rig.goOn();
  await rig.approve();
  await meanwhile(rig);
  expect([await rig.goOn(), rig.deploys()]).toEqual(['wait', []]);
  await rig.approve();
  await rig.goOn();
  expect(rig.deploys()).toEqual(['staging']);
});

test('an approval is used once, so a second try of the deploy asks again', async () => {
  const { goOn, approve, deploys } = await gateAt('hitl', { staging: { deploy: 'meets-outage' } });
  await goOn();
  await approve();
  expect([await goOn(), deploys()]).toEqual(['wait', ['staging']]);
  await approve();
  await goOn();
  expect(deploys()).toEqual(['staging', 'staging']);
});

test('a commit that does not contain the live one asks, though no rule of the policy does', async () => {
  const { ledger, goOn, deploys } = await gateAt('on-rails', { staging: { runs: 'hotfix' } });
  expect([await goOn(), deploys()]).toEqual(['wait', []]);
  expect(openApprovals(ledger)[0].reasons).toMatchObject([{ rule: 'not-a-descendant' }]);
});
