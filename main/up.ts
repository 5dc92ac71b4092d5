// The supervisor process: wires the parts together, and takes them down again.
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Logs } from '../activities/commands/logs.ts';
import { openDecoy } from '../activities/process/decoy.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { messageOf } from '../domain/errors.ts';
import type { TrustView } from '../domain/trust-views.ts';
import { SHUTDOWN } from '../supervisor/gate/flights.ts';
import { createApi } from '../supervisor/inbound/api.ts';
import { createHooks } from '../supervisor/inbound/hooks.ts';
import { refuseIfExposed } from '../supervisor/inbound/origins.ts';
import { trust } from '../supervisor/inbound/queries.ts';
import { Sessions } from '../supervisor/inbound/sessions.ts';
import { linkTo } from '../supervisor/inbound/sign-in.ts';
import { createSite } from '../supervisor/inbound/site.ts';
import { Tokens } from '../supervisor/inbound/tokens.ts';
import { createMetrics } from '../supervisor/outbound/metrics.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { Sweep } from '../supervisor/sweeps/sweep.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import { AgentProcess } from './agent-process.ts';
import { openChannels } from './channels.ts';
import { Credentials } from './credentials.ts';
import { evaluator } from './evaluation.ts';
import { hasChangedOnDisk, prepareFolder, readInstallation } from './installation.ts';
import { built } from './paths.ts';
import { prune } from './pruning.ts';
import { type RealWorld, realWorlds } from './real-world.ts';
import { listen, ownerToken } from './serve.ts';
import {
  openInstallationLedger,
  openInstallationSandbox,
  openTemporal,
  type Teardown,
  watchLocalLedger,
} from './surroundings.ts';
import { watchWorld } from './watching.ts';

const PRUNE_MS = 3_600_000;
const FIRST_DRILL_MS = 5000;

export interface Running {
  url: string;
  isolation: Sandbox['isolation'];
  trust: TrustView[];
  /** A one-time link that signs the owner in to the dashboard. */
  link: string;
}

export async function up(
  folder: string,
  address: { host: string; port: number },
  print: (line: string) => void,
  teardown: Teardown,
  alsoHidden?: string[],
): Promise<Running> {
  const installation = readInstallation(folder);
  const { config, policy, stateDir, fingerprints } = installation;
  const exposure = { host: address.host, origin: config.origin };
  refuseIfExposed(exposure);
  const credentials = new Credentials(config);
  const { redact } = credentials.secrets;
  const report = (line: string) => print(redact(line));
  const channels = await openChannels(config, credentials, report);
  const logs = new Logs(join(stateDir, 'logs'));
  const worlds = realWorlds(installation, credentials, { run: (launch) => sandbox.run(launch) });
  for (const world of worlds.values()) world.logOf = (action) => logs.read(action);

  // Only now that everything written has been accepted is anything changed.
  prepareFolder(installation);
  // Its commands die with it, at once and whatever state it is in, before another supervisor starts any.
  const onLost = (why: string) => {
    report(`The ledger's lock is lost (${why}). Stopping, with every command.`);
    process.exit(1);
  };
  const ledger = await openInstallationLedger(installation, credentials, {
    onStandby: () => report('Another supervisor is active on this ledger. Standing by.'),
    onLost,
  });
  teardown.add(() => ledger.close());
  if (!config.ledger) watchLocalLedger(stateDir, onLost, teardown);
  const sandbox = await openInstallationSandbox(
    installation,
    credentials.inConfig || /^[^$]+$/.test(config.temporal?.apiKey ?? ''),
    alsoHidden,
  );
  const temporal = openTemporal(installation, credentials, report, teardown);
  // A stray rejection in some SDK is no reason for the kill switch to die.
  process.on('unhandledRejection', (error) => report(`Unexpected: ${messageOf(error)}`));

  ledger.on('written', (entries) => {
    for (const { event } of entries) if (event.type === 'run.ended') logs.forget(event.run);
  });
  const isolated = sandbox.isolation.is !== 'none';
  const supervisor = new Supervisor({
    config,
    policy,
    ledger,
    worlds,
    sinks: channels.sinks,
    fingerprints,
    isolated,
    report,
    output: { log: logs.append, redact },
    openDecoy: () => openDecoy(sandbox),
    openWorkshop: async (origin) =>
      (await import('./workshops.ts')).openWorkshop({ config, stateDir, credentials, sandbox, logs, worlds }, origin),
  });
  teardown.add(() => supervisor.stop());
  const agents = Array.from({ length: config.agents }, () => new AgentProcess());
  const problems = () => [
    ...supervisor.problems(),
    ...(agents.length === 0 || agents.some(({ isReady }) => isReady) ? [] : ['the agent is not running']),
  ];

  const runEvals = evaluator(installation, { ledger, sandbox, worlds, signal: supervisor.stopping }, temporal);

  // The kill switch does not wait for Temporal or the agent, since it must not depend on them.
  const serving = async () => {
    const owner = ownerToken(stateDir);
    credentials.secrets.add(owner.token);
    const notice = () =>
      hasChangedOnDisk(installation)
        ? 'belay.yaml, policy.yaml or evals/ has changed. Restart `belay up` to apply it.'
        : undefined;
    const tokens = new Tokens(supervisor, owner);
    const sessions = new Sessions(join(stateDir, 'sessions.json'), ledger.now);
    const api = createApi({
      supervisor,
      logs,
      access: { tokens, sessions, origin: config.origin },
      notice,
      redact,
      evaluate: runEvals,
    });
    const metrics = createMetrics(supervisor, problems);
    const hooks = createHooks({
      subscriptions: subscriptionsOf(worlds),
      problems,
      metrics,
      ...(await channels.start(supervisor, problems)),
    });
    const site = createSite(exposure, built('dashboard')).route('/', hooks).route('/', api);
    const server = await listen(stateDir, address, site.fetch);
    teardown.add(async () => server.close());
    await supervisor.start();
    supervisor.keep(new Sweep('pruning', PRUNE_MS, (signal) => prune(stateDir, supervisor, signal), report));
    await watchWorld(supervisor, worlds, report);
    return { url: server.url, link: linkTo(config.origin ?? server.url, sessions.invite(tokens.ownerHash)) };
  };
  const driving = async (place: TemporalPlace) => {
    for (const agent of agents) void agent.keepAlive(sandbox, place, supervisor.stopping, report);
    const [engine] = await Promise.all([
      serveGate(supervisor, place, report),
      ...agents.map((agent) => once(agent, 'ready')),
    ]);
    supervisor.drive(engine);
  };
  const [served] = await Promise.all([serving(), temporal.then(driving)]);

  // Worth a short wait, so that the level that `belay up` prints is the one that will hold.
  const drill = supervisor.drills.holdIfDue().catch(() => {});
  supervisor.keep(supervisor.drills.sweep(report));
  await Promise.race([drill, sleep(FIRST_DRILL_MS, undefined, { ref: false })]);
  const standing = trust(supervisor);
  if (standing.some(({ evals, configured }) => evals === 'outdated' && configured !== 'hitl')) {
    report('The agent, policy or pipeline has changed, so the evals are running again.');
    runEvals.unasked().catch((error) => report(messageOf(error)));
  }
  return { ...served, isolation: sandbox.isolation, trust: standing };
}

const subscriptionsOf = (worlds: Map<string, RealWorld>) =>
  [...new Set([...worlds.values()].map(({ connection }) => connection))].flatMap((connection) =>
    connection?.webhookSecret ? [{ ...connection, secret: connection.webhookSecret }] : [],
  );

async function serveGate(supervisor: Supervisor, place: TemporalPlace, report: (line: string) => void) {
  // Loaded while the agent process loads its own copy, which is most of the time that starting takes.
  const [{ gateWorker, temporalEngine }, { connectWhenUp, installRuntime }] = await Promise.all([
    import('../supervisor/temporal.ts'),
    import('./temporal-worker.ts'),
  ]);
  installRuntime();
  const slow = setTimeout(
    () => report(`Waiting for Temporal at ${place.address}. Halts and rollbacks work without it.`),
    5000,
  );
  const connection = await connectWhenUp(place, supervisor.stopping).finally(() => clearTimeout(slow));
  const onError = (error: unknown) =>
    error === SHUTDOWN || report(`The gate could not record an action: ${messageOf(error)}`);
  const worker = await gateWorker(connection, place, () => supervisor.gate, onError);
  worker.run().catch((error) => report(`The gate lost Temporal for good (${messageOf(error)}). Restart \`belay up\`.`));
  return temporalEngine(place);
}
