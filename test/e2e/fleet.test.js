import { rmSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { changeTo, fleetSettings, namesOf, stock } from '../support/fleet.js';
import { eventually } from '../support/processes.js';
import { environment, IMAGE } from '../support/project.js';
import { SLACK_ENV, Slack } from '../support/slack.js';
import { describeWithTemporal, passEvals, scratchProject, start } from '../support/start.js';
import { keepsTheTargetContract } from '../support/target-contract.js';

async function fleet(count, options, files) {
  const names = namesOf(count);
  const project = stock(scratchProject({ files, env: SLACK_ENV, settings: fleetSettings(names, options) }), names);
  await passEvals(project);
  await project.up();
  const runsWhen = (what, holds) =>
    eventually(what, () => project.api('/runs').then((runs) => runs.length >= count && holds(runs) && runs));
  const statuses = async () =>
    Object.fromEntries(
      (await runsWhen('the runs to end', (runs) => runs.every(({ endedAt }) => endedAt)))
        .reverse()
        .map(({ service, status }) => [service, status]),
    );
  return {
    project,
    names,
    runsWhen,
    statuses,
    allReleased: Object.fromEntries(names.map((name) => [name, 'released'])),
  };
}

/** A deploy that notes how many are going on with it. */
const COUNTED =
  'touch "$W/in.{environment}.{service}"; sleep 0.2; ls "$W" | grep -c "^in.{environment}" >> "$W/at-once.{environment}"; rm "$W/in.{environment}.{service}"';
const mostAtOnce = (project, name) => Math.max(...project.read(`at-once.${name}`).split('\n').map(Number));

describeWithTemporal('a fleet', () => {
  describe('the command target', () =>
    keepsTheTargetContract(async () => {
      const project = await start({ service: { environments: [environment('production')] } });
      const sabotage = (sha, how) =>
        project.hook('deploy', `[ "$BELAY_SHA" != ${sha} ] || ${how === 'fail' ? 'exit 1' : 'sleep 300'}`);
      return { project, sabotage, running: () => project.running('production') };
    }));

  test('staging is down: one finds it, seven wait, and all finish when it returns; none loses its manifest edit', async () => {
    const files = Object.fromEntries(
      namesOf(8).map((name) => [`deploy/${name}.yaml`, `image: ${IMAGE}/${name}:old\n`]),
    );
    const version =
      'if [ {environment} = staging ] && [ -f "$W/down" ]; then echo {service} >> "$W/knocked"; exit 1; fi';
    const { project, names, runsWhen, statuses, allReleased } = await fleet(
      8,
      { version, staging: { manifest: 'deploy/{service}.yaml' } },
      files,
    );
    await eventually('the first survey', async () =>
      (await project.api('/status')).every(({ environments }) => environments[1].live),
    );
    project.write('down');
    const sha = project.merge(changeTo(names));
    await runsWhen(
      'seven to wait',
      (runs) => runs.filter(({ reason }) => reason.includes('found that staging does not answer')).length === 7,
    );
    expect(new Set(project.read('knocked').split('\n')).size).toBe(1);
    expect((await project.belay('status')).stdout).toContain('(down in staging)');

    rmSync(project.inWorld('down'));
    expect(await statuses()).toEqual(allReleased);
    for (const name of names) expect(project.onBranch(`deploy/${name}.yaml`)).toContain(sha);
    await eventually('the summary', () => project.console.includes('has ended: 8 released'));
    expect(project.console).not.toContain('is verified in');
    expect(await project.json('audit', 'verify')).toMatchObject({ ok: true });
    // Nine pushes: the ledger must not grow by an entry for each service with each.
    const { entries } = await project.api(`/audit/entries?text=${encodeURIComponent('/main')}`);
    expect(entries.filter(({ type }) => type.includes('branch')).length).toBeLessThanOrEqual(8 + 1 + 9);
  });

  test('at most `concurrency` run at once, and a lock admits one', async () => {
    const { project, names, statuses, allReleased } = await fleet(6, {
      concurrency: 3,
      deploy: COUNTED,
      staging: { lock: 'cluster' },
    });
    project.merge(changeTo(names));
    expect(await statuses()).toEqual(allReleased);
    expect(mostAtOnce(project, 'staging')).toBe(1);
    expect(mostAtOnce(project, 'production')).toBeLessThanOrEqual(3);
  });

  test('`after` orders services, and a failure holds only its dependants', async () => {
    const services = {
      service0: { after: 'service1' },
      service2: { after: 'service3' },
      service4: { after: ['service2'] },
    };
    const { project, names, statuses } = await fleet(5, { services, concurrency: 2 });
    project.merge({ ...changeTo(names), 'services/service3/BROKEN': '' });
    expect(await statuses()).toEqual({
      service0: 'released',
      service1: 'released',
      service2: 'refused',
      service3: 'refused',
      service4: 'refused',
    });
    expect(project.deploys()).toEqual([
      'service1 staging',
      'service1 production',
      'service0 staging',
      'service0 production',
    ]);
  });

  test('a merge has one message and one approval a leg, but a migration is asked about by itself', async () => {
    const slack = await new Slack().listen('socket');
    onTestFinished(slack.close);
    const settings = {
      autonomy: 'hitl',
      concurrency: 2,
      slack: slack.config,
      services: { service0: { after: 'service1' } },
    };
    const { project, names, runsWhen } = await fleet(5, settings);
    project.merge({ ...changeTo(names), 'services/service4/migrations/1.sql': '' });
    const asked = [];
    await runsWhen('the runs to end', (runs) => {
      project
        .api('/approvals')
        .then(
          ([open]) =>
            open && !asked.includes(open.id) && asked.push(open.id) && project.api(`/approvals/${open.id}/approve`, {}),
        );
      return runs.every(({ status }) => status === 'released');
    });
    expect(asked.map((id) => id.split('-')[0]).sort()).toEqual(['merge', 'merge', 'service4', 'service4']);
    await eventually('Slack', () => slack.topLevel[0]?.text.includes('5 services: released'));
    expect([slack.topLevel.length, slack.faults]).toEqual([1, []]);
  });

  test("a merge's approval never carries a commit that it did not show", async () => {
    const { project, names } = await fleet(2, { autonomy: 'hitl', services: { service1: { after: 'service0' } } });
    project.merge(changeTo(['service1']), 'Rejected');
    await project.api(`/approvals/${(await project.approval()).id}/reject`, {});
    project.merge(changeTo(names), 'Fix a typo');
    for (const _leg of ['staging', 'production'])
      await project.api(`/approvals/${(await project.approval()).id}/approve`, {});
    expect(await project.approval()).toMatchObject({ service: 'service1' });
    expect(project.deploys()).toEqual(['service0 staging', 'service0 production']);

    const [{ merge }] = await project.api('/runs');
    await project.belay('halt', merge);
    expect(await project.api('/approvals')).toEqual([]);
  });

  test('an older release that succeeds does not free the dependants of a newer one that failed', async () => {
    const { project, names, runsWhen } = await fleet(2, {
      services: { service1: { after: 'service0' } },
      deploy: 'until [ -f "$W/go" ]; do sleep 0.05; done',
    });
    await project.runOf(project.merge(changeTo(['service0'])), 'running');
    project.merge({ ...changeTo(names), 'services/service0/BROKEN': '' });
    await runsWhen('red CI', (runs) => runs.some(({ status }) => status === 'refused'));
    project.write('go');
    const runs = await runsWhen('the end', (runs) => runs.every(({ endedAt }) => endedAt));
    expect(runs.map(({ status }) => status)).toEqual(['refused', 'refused', 'released']);
  });

  test('repeated trouble in a scope slows it to one release at a time', async () => {
    const deploy = `[ ! -f services/{service}/BAD ] || exit 1; ${COUNTED}`;
    const { project, names, runsWhen } = await fleet(6, { deploy });
    project.merge(Object.fromEntries(names.slice(0, 4).map((name) => [`services/${name}/BAD`, ''])));
    await eventually(
      'four failures',
      async () => (await project.api('/runs')).filter(({ status }) => status === 'rolled-back').length === 4,
    );
    project.write('at-once.staging');
    project.merge(changeTo(names.slice(4)));
    await runsWhen('the others', (runs) => runs.filter(({ status }) => status === 'released').length === 2);
    expect(mostAtOnce(project, 'staging')).toBe(1);
  });

  test("one service's triage of a flake shortens the next one's, which must still pass", async () => {
    const report = '<testsuite><testcase name="login">$f</testcase><testcase name="last"/></testsuite>';
    const run = `echo x >> "$W/runs.$BELAY_SERVICE"; mkdir "$W/seen.$BELAY_SERVICE" && f='<failure/>'; echo "${report.replaceAll('"', "'")}" > out.xml; test -z "$f"`;
    const { project, names, statuses, allReleased } = await fleet(2, {
      services: { service1: { after: 'service0' } },
      staging: { smoke: { run, junit: 'out.xml', env: ['W'] } },
    });
    project.merge(changeTo(names));
    expect(await statuses()).toEqual(allReleased);
    const [first, second] = names.map((name) => project.read(`runs.${name}`).split('\n').length);
    expect(second).toBeGreaterThan(1);
    expect(second).toBeLessThan(first);
  });
});
