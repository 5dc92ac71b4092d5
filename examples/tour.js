// `npm start`: real merges to a real repository, released by Belay through its ordinary CLI.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { FAULTS } from './git.js';
import { Team } from './team.js';

const team = new Team();
const chapter = (title) => console.log(`\n━━ ${title}\n`);

async function visitProduction(path) {
  console.log(`$ curl '${team.production.url}${path}'\n${await (await fetch(team.production.url + path)).text()}`);
}

async function expectStatus({ id }, expected) {
  const { status, reason } = await team.ask('show', id, '--watch');
  assert.equal(status, expected, `${id} ended ${status}: ${reason}`);
}

async function tour() {
  chapter('A shop runs in staging and production. Belay starts watching its branch.');
  await team.setUp();
  await team.up();
  await team.belay('status');

  chapter('1. At hitl, a person approves each leg of a release.');
  const approved = await team.merge('Greet climbers by name', ['Welcome to the shop', 'Welcome, climber']);
  for (const _leg of ['staging', 'production']) {
    const { id } = await team.until(async () => (await team.ask('approvals'))[0]);
    await team.belay('approvals');
    await team.belay('approve', id);
  }
  await expectStatus(approved, 'released');
  await visitProduction('/');

  chapter('2. The evals pass and the record is met, so Belay moves to on-rails.');
  await team.belay('eval');
  await team.belay('trust');
  assert.equal((await team.ask('trust'))[0].effective, 'on-rails');

  chapter('3. A test fails. Reruns and the live version show it to be a flake, and nobody is asked.');
  const flaky = await team.merge('Sell helmets', ['chalk: 5', 'chalk: 5, helmet: 70']);
  await team.belay('show', flaky.id, '--watch');
  await expectStatus(flaky, 'released');

  chapter('4. A regression passes CI, is caught in staging, and is rolled back.');
  const { bad: bug, subtle } = FAULTS;
  const regression = await team.merge('Simplify checkout', bug);
  await team.belay('show', regression.id, '--watch');
  await expectStatus(regression, 'rolled-back');
  await visitProduction('/checkout?item=rope&item=chalk');

  chapter('5. A fault passes every test. Real traffic finds it while it is still a canary.');
  const canary = await team.merge('Fix checkout, and search in any case', bug.toReversed(), subtle);
  await team.belay('show', canary.id, '--watch');
  await expectStatus(canary, 'rolled-back');
  const { failed, served } = team.production.customers;
  console.log(`\nThe shop's customers have made ${served} requests so far, and ${failed} of them failed.`);

  chapter('6. After a rollback the next release asks. Its deploy hangs, and a person halts it.');
  const hanging = await team.merge('Fix search, and warm the cache', subtle.toReversed(), FAULTS.hanging);
  await team.belay('approve', (await team.until(async () => (await team.ask('approvals'))[0])).id);
  await team.until(() => team.staging.starting);
  await team.belay('halt', hanging.id, '--restore');
  await expectStatus(hanging, 'halted');

  chapter('Where things stand.');
  await team.belay('runs');
  await team.belay('status');
  await team.belay('audit', 'verify');

  chapter('Now your own repository.');
  console.log(`1. Run \`npm link\` here, to put \`belay\` on your PATH.
2. In a clone of yours, run \`belay init\`. It finds or asks for your commands for CI, deploy and version.
3. In that folder run \`belay up\`, then \`belay plan\` to see what a release would do.

docs/getting-started.md walks through it.`);
}

async function handOver() {
  const merge = `node '${join(import.meta.dirname, 'merge.js')}' '${team.clone}'`;
  chapter('The shop and Belay are still running. Try them yourself.');
  console.log(`Dashboard (works once): ${(await team.ask('dashboard')).url}

In another terminal, merge a change and watch it go:

  ${merge} good
  ${merge} bad

\`bad\` fails in staging, \`subtle\` in the canary, and \`hanging\` waits for you to halt it. Or edit shop.js in
that clone, and push main to ../shop.git. Enter prints a new link, and Ctrl-C stops and removes everything.`);
  const printLink = () => team.belay('dashboard');
  process.stdin.on('data', printLink);
  await Promise.race([team.stopped, once(process.stdin, 'end')]);
  process.stdin.off('data', printLink).pause();
}

let isOver = false;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
  process.once(signal, () => team.tearDown().then(() => process.exit(isOver ? 0 : 1)));
try {
  await tour();
  isOver = true;
  if (process.stdin.isTTY && process.stdout.isTTY) await handOver();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await team.tearDown();
}
