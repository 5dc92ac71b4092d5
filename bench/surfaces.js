// Every command, route and Slack action, on a small installation and on a large one.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { changeTo, fleetSettings, stock } from '../test/support/fleet.js';
import { eventually } from '../test/support/processes.js';
import { IMAGE, Project } from '../test/support/project.js';
import { SLACK_ENV, Slack } from '../test/support/slack.js';
import { fillHistory } from './history.js';
import { percentile, printTable, timed } from './measure.js';

const SIZES = { small: { services: 2, runs: 200, files: 2 }, large: { services: 500, runs: 100_000, files: 20_000 } };
const READ_MS = 200;
const PATIENCE_MS = 600_000;

class Timer {
  samples = new Map();
  reads = new Set();

  constructor(project, slack) {
    Object.assign(this, { project, slack });
  }

  async time(name, job) {
    let result;
    const ms = await timed(async () => {
      result = await job();
    });
    this.samples.set(name, [...(this.samples.get(name) ?? []), ms]);
    return result;
  }

  /** `name` is the command as the table shows it. */
  cli = (name, ...args) =>
    this.time(`\`belay ${name}\``, async () => {
      const { code, stdout, stderr } = await this.project.belay(...name.split(' '), ...args);
      if (code !== 0) throw new Error(`belay ${name}: ${stderr}${stdout.slice(0, 500)}`);
      return stdout;
    });

  api = (name, body, fill = '') =>
    this.time(`\`${body ? 'POST' : 'GET'} ${name}\``, async () => {
      const answer = await this.project.api(name.replace('ID', fill), body);
      if (answer?.error) throw new Error(`${name}: ${answer.error}`);
      return answer;
    });

  typed = (name, more = '') =>
    this.time(`\`/belay ${name}\``, () => this.slack.command(this.project.url, 'ULEAD', `${name} ${more}`));

  clicked = (action_id, value) =>
    this.time(`Slack: ${action_id}`, () => this.slack.click(this.project.url, 'ULEAD', { action_id, value }));

  async read(job) {
    const known = new Set(this.samples.keys());
    for (let round = 0; round < 7; round++) await job();
    for (const name of this.samples.keys()) if (!known.has(name)) this.reads.add(name);
  }
}

const asked = (project) => eventually('an approval', async () => (await project.api('/approvals'))[0], PATIENCE_MS);

/** The release of the change, with the slowest answer that the kill switch's process gave meanwhile. */
async function releaseTheChange(timer, files) {
  const { project, cli, api, clicked } = timer;
  const change = Array.from({ length: files }, (_, index) => [`services/s0/${index % 200}/${index}.js`, `${index}\n`]);
  const sha = project.merge(Object.fromEntries(change));
  let [isOver, stall] = [false, 0];
  const probing = (async () => {
    for (; !isOver; await sleep(20)) stall = Math.max(stall, await timed(() => project.api('/tokens')));
  })();
  await cli('plan');
  await api('/plan');
  await cli('release');
  await api('/releases', {});
  const first = await asked(project);
  await timer.read(async () => {
    await cli('approvals');
    await api('/approvals');
  });
  await cli('approve', first.id);
  await clicked('approve', (await asked(project)).id);
  const run = await project.ended(sha, PATIENCE_MS);
  isOver = true;
  await probing;
  timer.samples.set('Longest wait for an answer during that release', [stall]);
  return run;
}

async function readEverything({ cli, api, typed }, id) {
  for (const name of ['status', 'runs', 'trust', 'review', 'token list', 'dashboard']) await cli(name);
  for (const name of ['show', 'logs']) await cli(name, id);
  for (const path of ['/status', '/summary', '/runs', '/trust', '/review', '/drills', '/tokens', '/delivery'])
    await api(path);
  for (const path of [
    '/runs/ID',
    '/runs/ID?detail',
    '/runs/ID/logs',
    '/runs/ID/manifests',
    '/audit/chain',
    '/audit/entries',
    '/audit/entries?text=nowhere',
  ])
    await api(path, undefined, id);
  for (const name of ['status', 'review']) await typed(name);
}

async function changeEverything({ project, cli, api, typed, clicked }, { id }) {
  const service = ['--service', 's0'];
  for (let round = 0; round < 3; round++) {
    await cli('halt --all');
    await cli('resume --all');
    await api('/halt', { scope: { all: true } });
    await api('/resume', { scope: { all: true } });
    await typed('halt all');
    await typed('resume all');
    await cli('adopt', ...service);
    await api('/adopt', { service: 's0' });
    await cli('drill');
    await api('/drills', {});
    await cli('token create', 'lead');
    await cli('token revoke', (await api('/tokens', { person: 'lead' })).id);
    const [a, b, c] = (await project.api('/review')).decisions.map(({ run }) => run);
    await cli('review agree', a);
    await api('/review/ID/agree', {}, b);
    await clicked('agree', c);
  }
  const retries = [() => cli('retry', id), () => api('/runs/ID/retry', {}, id), () => cli('retry', id)];
  const rejections = [
    (id) => cli('reject', id),
    (id) => api('/approvals/ID/reject', {}, id),
    (id) => clicked('reject', id),
  ];
  for (const [index, retry] of retries.entries()) {
    await retry();
    const approval = await asked(project);
    await rejections[index](approval.id);
    await eventually('its end', async () => (await project.api(`/runs/${approval.run}`)).endedAt);
  }
  await cli('rollback', ...service);
  const answer = await typed('rollback', 's1');
  if (!answer.includes('s1-rollback-')) throw new Error(`/belay rollback: ${answer}`);
}

async function offline({ project, cli }) {
  await cli('backup', 'backup.db');
  await cli('audit verify');
  await cli('doctor');
  await project.down();
  await cli('restore', 'backup.db');
  writeFileSync(join(project.folder, 'values.yaml'), `image: ${IMAGE}:old\n`);
  await cli('manifest set', 'values.yaml', '--image', `${IMAGE}:new`);
  const rows = Array.from({ length: 600 }, (_, second) => `${second + 1},100,1,10,0`);
  writeFileSync(
    join(project.folder, 'counts.csv'),
    ['seconds,stable_requests,stable_errors,canary_requests,canary_errors', ...rows].join('\n'),
  );
  await cli('judge', 'counts.csv');
}

async function measure({ services, runs, files }) {
  const names = Array.from({ length: services }, (_, index) => `s${index}`);
  const slack = Object.assign(await new Slack().listen('http'), { limitsPosts: false });
  const people = { lead: { roles: ['approve', 'operate'], slack: 'ULEAD' } };
  const settings = fleetSettings(names, { autonomy: 'hitl', people, slack: slack.config });
  settings.defaults.repository.poll = '1s';
  const project = new Project({ files: changeTo(names), settings });
  const older = project.first;
  project.first = project.merge();
  stock(project, names);
  Object.assign(project.env, SLACK_ENV);
  const timer = new Timer(project, slack);
  try {
    await fillHistory(project, runs, services, [older, project.first]);
    for (let round = 0; round < 3; round++) {
      await project.down();
      await timer.time('`belay up`', () => project.up());
    }
    const run = await releaseTheChange(timer, files);
    await timer.read(async () => {
      await readEverything(timer, run.id);
      for (const path of ['/healthz', '/metrics'])
        await timer.time(`\`GET ${path}\``, async () => (await fetch(project.url + path)).text());
    });
    await changeEverything(timer, run);
    await offline(timer);
    if (slack.faults.length > 0) throw new Error(slack.faults.join());
    return timer;
  } finally {
    await project.remove();
    slack.close();
  }
}

export async function surfaces() {
  const timers = [];
  for (const size of Object.values(SIZES)) timers.push(await measure(size));
  const rows = [...timers[0].samples.keys()].map((name) => {
    const medians = timers.map(({ samples }) => percentile(samples.get(name), 0.5));
    const verdict = `under ${READ_MS} ms: ${Math.max(...medians) < READ_MS ? 'met' : 'MISSED'}`;
    return [name, ...medians.map((ms) => `${ms.toFixed(0)} ms`), timers[0].reads.has(name) ? verdict : ''];
  });
  printTable(['What', 'Small', 'Large', 'Target for reads'], rows);
}
