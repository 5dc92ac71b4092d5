// Releases, good and bad, while processes are killed and frozen and people get in the way.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../../bench/random.js';
import { namesOf } from '../support/fleet.js';
import { deliver, REPOSITORY } from '../support/github.js';
import { passEvals } from '../support/passed-evals.js';
import { eventually } from '../support/processes.js';
import { Project } from '../support/project.js';
import { check, readAccounts } from './checker.js';
import { LossyTemporal } from './lossy-temporal.js';
import { FATES, forgeStandIn, stockWorld } from './world.js';

const STALL_MS = 180_000;

/** The seed fixes the fates and the order of the faults. Where each fault lands is up to the machine. */
class Soak {
  counts = {};
  halts = [];
  isOver = false;

  constructor({ seed, services, calmMs }) {
    this.services = namesOf(services);
    this.calmMs = calmMs;
    [this.fate, this.fault, this.whim] = [0, 1, 2].map((stream) => seeded(seed * 3 + stream).next);
    this.project = new Project();
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Nothing, while the supervisor is down. */
  ask = (path, body) => this.project.api(path, body).catch(() => undefined);
  insist = (path, body) => eventually(path, () => this.ask(path, body), STALL_MS);
  openRuns = async () => (await this.insist('/status')).flatMap(({ runs }) => runs).filter(({ endedAt }) => !endedAt);

  async freeze(pid) {
    process.kill(pid, 'SIGSTOP');
    await sleep(this.fault() * 2000);
    process.kill(pid, 'SIGCONT');
  }

  agent = () => eventually('an agent', () => this.project.agentPid());

  FAULTS = {
    'supervisor killed': () => this.project.down('SIGKILL').then(() => this.project.up()),
    'supervisor frozen': () => this.freeze(this.project.supervisor.pid),
    'agent killed': async () => process.kill(await this.agent(), 'SIGKILL'),
    'agent frozen': async () => this.freeze(await this.agent()),
    'Temporal killed': () => this.temporal.restart(),
    'Temporal frozen': () => this.freeze(this.temporal.process.pid),
    "Temporal's data lost": () => this.temporal.restart({ losingItsData: true }),
    'replies lost': () => this.temporal.loseRepliesDuring(sleep(300)),
  };

  /** Each kind of fault once, in a random order. */
  async wreck() {
    const deck = Object.keys(this.FAULTS).map((name) => [this.fault(), name]);
    for (const [, name] of deck.sort(([a], [b]) => a - b)) {
      await sleep(this.fault() * 2 * this.calmMs);
      await this.FAULTS[name]();
      this.count(name);
    }
  }

  async approve() {
    await sleep(100);
    for (const { id } of (await this.ask('/approvals')) ?? []) {
      const answer = this.whim() < 0.02 ? 'reject' : 'approve';
      const clicks = Array.from({ length: this.whim() < 0.2 ? 2 : 1 }, () =>
        this.ask(`/approvals/${id}/${answer}`, {}),
      );
      if ((await Promise.all(clicks)).some((reply) => reply?.id)) this.count(`${answer} clicked`);
    }
  }

  async haltAndResume() {
    await sleep(this.whim() * 4 * this.calmMs);
    const open = await this.openRuns();
    const { id, service } = open[Math.floor(this.whim() * open.length)] ?? {};
    const scope = [{ all: true }, { service }, { service }, { run: id }, { run: id }][Math.floor(this.whim() * 5)];
    if (!id) return;
    const isAcknowledged = (await this.ask('/halt', { scope, restore: this.whim() < 0.5 }))?.recorded;
    const at = Date.now();
    await sleep(this.whim() * 1000);
    if (isAcknowledged) this.halts.push({ scope, at, until: Date.now() });
    await this.insist('/resume', { scope });
    this.count('halts');
  }

  merge(isGood) {
    const fates = Object.entries(FATES).flatMap(([fate, share]) => Array(share).fill(fate));
    const fate = () => `${isGood ? 'good' : fates[Math.floor(this.fate() * fates.length)]} ${this.fate()}`;
    const sha = this.project.merge(Object.fromEntries(this.services.map((name) => [`services/${name}/fate`, fate()])));
    this.count('merges');
    // None to three deliveries, some so late that they follow those of later merges.
    for (let copies = Math.floor(this.fate() * 4); copies > 0; copies--) {
      const payload = { after: sha, repository: { full_name: REPOSITORY } };
      void sleep(this.fate() ** 4 * 20_000, undefined, { ref: false })
        .then(() => this.isOver || deliver(this.project.url, 'push', payload))
        .then((status) => status === 202 && this.count('webhooks'), String);
    }
    const isAdmitted = async () => (await this.ask('/runs?limit=200'))?.some((run) => run.sha === sha);
    return eventually(`runs of ${sha}`, isAdmitted, STALL_MS).then(() => sha);
  }

  async settle(mostOpen) {
    const isSettled = async () => (await sleep(200)) ?? (await this.openRuns()).length <= mostOpen;
    await eventually('the runs to end', isSettled, STALL_MS).catch(async (error) => {
      throw new Error(`${error.message} ${JSON.stringify(await this.openRuns())}`);
    });
  }

  releases = async () =>
    (await this.insist('/runs?limit=100000')).filter((run) => run.endedAt && run.status !== 'superseded');

  async run(releases) {
    let isCalm = false;
    const repeat = async (job, isDone) => {
      while (!isDone()) await job();
    };
    const approving = repeat(
      () => this.approve(),
      () => this.isOver,
    );
    const mischief = Promise.all(
      [() => this.wreck(), () => this.haltAndResume()].map((job) => repeat(job, () => isCalm)),
    );
    const hasHadEveryFault = () => Object.keys(this.FAULTS).every((name) => this.counts[name]);
    const isShort = async () => (await this.releases()).length < releases;
    const merging = async () => {
      while (!isCalm && ((await isShort()) || !hasHadEveryFault())) {
        await this.merge();
        await this.settle(Math.floor(this.fate() * this.services.length * 0.5));
      }
    };
    try {
      await Promise.race([merging(), mischief]).finally(() => {
        isCalm = true;
      });
      await mischief;
      await this.settle(0);
      // Whatever happened, a good merge must still go all the way.
      this.whim = () => 0.5;
      await this.settle(0);
      const goodMerges = [];
      // Runs that were counted as halted may since have been resumed, and then superseded.
      do {
        goodMerges.push(await this.merge(true));
        await this.settle(0);
      } while (await isShort());
      return goodMerges;
    } finally {
      this.isOver = true;
      await Promise.allSettled([approving, mischief]);
    }
  }
}

export async function soak({ releases, ...options }) {
  const soak = new Soak(options);
  const { project, services } = soak;
  const forge = await forgeStandIn();
  soak.temporal = new LossyTemporal(join(project.root, 'temporal'));
  try {
    stockWorld(project, services, { forge, temporal: await soak.temporal.listen() });
    await passEvals(project);
    await project.up();
    const goodMerges = await soak.run(releases);
    const runs = await soak.releases();
    const audit = await project.api('/audit');
    await project.down();

    const accounts = readAccounts(project, services);
    const problems = [
      ...check(accounts, soak.halts),
      ...runs
        .filter(({ sha, status }) => goodMerges.includes(sha) && status !== 'released')
        .map(({ id, reason }) => `${id}: ${reason}`),
      ...(audit.ok ? [] : [audit.problem]),
    ];
    const deploys = accounts.acts.filter(
      ({ log, action }) => /^(staging|production)$/.test(log) && action !== 'initial',
    );
    return { runs, deploys, counts: soak.counts, problems, accounts, halts: soak.halts };
  } finally {
    await project.remove();
    await soak.temporal.close();
    forge.close();
  }
}
