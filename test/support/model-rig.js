// The real loop, gate and SDK in one process, around a world that only remembers what was deployed.
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { stringify } from 'yaml';
import { endpointsAt } from '../../activities/checks/endpoints.ts';
import { parseConfig } from '../../domain/parse-config.ts';
import { SimulatedSource } from '../../evals/world/source.ts';
import { Credentials } from '../../main/credentials.ts';
import { modelsOf } from '../../main/models.ts';
import { parsePolicy } from '../../policies/rules.ts';
import { answerApproval } from '../../supervisor/gate/approvals.ts';
import { workflowIdOf } from '../../supervisor/gate/gate.ts';
import { openApprovals } from '../../supervisor/gate/joint-approvals.ts';
import { release } from '../../supervisor/inbound/releases.ts';
import { storyOf } from '../../supervisor/inbound/story.ts';
import { openLedgerInMemory } from '../../supervisor/ledger/sqlite.ts';
import { Supervisor } from '../../supervisor/supervisor.ts';
import { run as workflow } from '../../workflows/index.ts';

const shipped = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
export const policyWith = (rules = []) => parsePolicy(stringify({ rules }), 'policy.yaml', shipped);

export function configWith({ environments = ['staging', 'production'], urls = {}, ...service }) {
  const target = { kind: 'command', deploy: 'x', version: 'x' };
  const shop = {
    repository: 'x',
    ci: 'x',
    deadlines: { outage: '1ms', rollout: '1ms', settle: '1ms' },
    environments: environments.map((name) => ({
      name,
      url: urls[name],
      target,
      smoke: 'x',
      production: name !== 'staging',
    })),
    ...service,
  };
  return parseConfig(stringify({ services: { shop } }));
}

function worldOf(config, { title = 'A change', files = { 'app.js': 'new' }, log = 'a log', broken }) {
  const service = config.services.get('shop');
  const credentials = new Credentials(config);
  const source = new SimulatedSource();
  const [live, candidate] = [source.commit('Live', { 'app.js': 'old' }), source.commit(title, files)];
  const running = Object.fromEntries(service.environments.map(({ name }) => [name, live]));
  const reached = [];
  const sites = service.environments.map((config) => {
    const deploy = async (sha) => {
      running[config.name] = sha;
      if (sha === candidate) reached.push(config.name);
      return { ok: true, says: 'exited with 0' };
    };
    const alter = async () => ({ ok: !!reached.push('altered'), says: '' });
    return {
      config,
      target: { version: async () => ({ printed: running[config.name] }), deploy, rollback: deploy, alter },
      endpoints: endpointsAt(config.url),
      smoke: { run: async () => ({ ok: broken !== config.name, says: 'exited' }) },
    };
  });
  const ci = { check: async () => ({ ok: broken !== 'ci', says: 'it ran' }) };
  const models = modelsOf(service, credentials);
  const { redact } = credentials.secrets;
  return { source, sites, ci, models, redact, logOf: async () => log, live, candidate, running, reached };
}

/** Stands in for workflows/gate.ts, which a test file must mock with `connectToGate: () => globalThis.gate`. */
function connect(rig, approves) {
  const { supervisor, ledger, id } = rig;
  const workflowId = workflowIdOf(ledger, ledger.get('run', id));
  globalThis.gate = {
    brief: () => supervisor.gate.brief(workflowId),
    async act(proposal) {
      for (;;) {
        const reply = await supervisor.gate.propose(workflowId, proposal);
        rig.toAgent.push(reply);
        if (reply.is !== 'wait') return reply;
        const [approval] = openApprovals(ledger);
        rig.asked.push(approval);
        await answerApproval(ledger, approval.id, { approved: approves, by: { name: 'someone' } });
      }
    },
  };
}

/** `broken` is where the commit fails: `ci` or an environment. */
export async function modelRig({ level = 'on-rails', rules, approves = true, change = {}, ...service }) {
  const config = configWith(service);
  const world = worldOf(config, change);
  const ledger = await openLedgerInMemory();
  const verified = { type: 'environment.verified', service: 'shop', sha: world.live };
  await ledger.append(...Object.keys(world.running).map((environment) => ({ ...verified, environment })));
  const rig = {
    world,
    ledger,
    asked: [],
    toAgent: [],
    /** Calling it again is a restart. */
    async start() {
      await rig.supervisor?.stop();
      rig.supervisor = new Supervisor({
        config,
        policy: policyWith(rules),
        ledger,
        worlds: new Map([['shop', world]]),
        sinks: [],
        output: { log() {}, redact: world.redact },
        fingerprints: new Map(),
        isolated: true,
        report() {},
      });
      const { terms } = rig.supervisor;
      const { trust } = terms;
      terms.trust = (...about) => ({ ...trust(...about), effective: level });
      await rig.supervisor.start();
    },
    async agent() {
      rig.id ??= (await release(rig.supervisor, {}, 'someone'))[0].id;
      connect(rig, approves);
      await workflow();
    },
    async ended() {
      while (ledger.get('run', rig.id)) await setImmediate();
      const [run, entries] = [await ledger.run(rig.id), await ledger.history.entries(rig.id)];
      await rig.supervisor.stop();
      await ledger.close();
      const rules = rig.asked.map(({ reasons }) => reasons.map(({ rule }) => rule));
      return { ...rig, ...world, ...run.ended, run, entries, rules, story: storyOf(entries) };
    },
  };
  await rig.start();
  return rig;
}

export async function releaseWith(options) {
  const rig = await modelRig(options);
  await rig.agent();
  return rig.ended();
}
