// The supervisor process: wires the parts together, and takes them down again.
import { join } from 'node:path';
import { Logs } from '../activities/commands/logs.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { messageOf } from '../domain/errors.ts';
import { agentQueue } from '../domain/names.ts';
import type { EvalReport, TrustView } from '../domain/views.ts';
import { SHUTDOWN } from '../supervisor/gate/flights.ts';
import { createApi } from '../supervisor/inbound/api.ts';
import { trust } from '../supervisor/inbound/queries.ts';
import { openLedger } from '../supervisor/ledger/sqlite.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import { keepAgentRunning } from './agent-process.ts';
import { Credentials } from './credentials.ts';
import { evaluate } from './evaluation.ts';
import { hasChangedOnDisk, prepareFolder, readInstallation } from './installation.ts';
import { realSinks, realWorlds } from './real-world.ts';
import { listen, ownerToken } from './serve.ts';
import { openInstallationSandbox, openTemporal, type Teardown } from './surroundings.ts';
import { watchWorld } from './watching.ts';

export interface Running {
  url: string;
  isolation: Sandbox['isolation'];
  trust: TrustView[];
}

export async function up(
  folder: string,
  port: number,
  print: (line: string) => void,
  teardown: Teardown,
): Promise<Running> {
  const installation = readInstallation(folder);
  const { config, policy, stateDir, fingerprints } = installation;
  const credentials = new Credentials(config);
  const { redact } = credentials.secrets;
  const report = (line: string) => print(redact(line));
  const sinks = realSinks(installation, credentials, report);
  const worlds = realWorlds(installation, credentials, { run: (launch) => sandbox.run(launch) });

  // Only now that everything written has been accepted is anything changed.
  prepareFolder(installation);
  const ledger = await openLedger(stateDir);
  teardown.add(() => ledger.close());
  const sandbox = await openInstallationSandbox(installation, credentials.inConfig);
  const temporal = openTemporal(installation, report, teardown).then((server) => ({
    ...server,
    queue: agentQueue(ledger.installation),
  }));

  const logs = new Logs(join(stateDir, 'logs'));
  ledger.on('written', (entries) => {
    for (const { event } of entries) if (event.type === 'run.ended') logs.forget(event.run);
  });
  const isolated = sandbox.isolation.is !== 'none';
  const supervisor = new Supervisor({
    config,
    policy,
    ledger,
    worlds,
    sinks,
    fingerprints,
    isolated,
    report,
    output: { log: logs.append, redact },
  });
  teardown.add(() => supervisor.stop());

  let evals: Promise<EvalReport> | undefined;
  const runEvals = () => {
    evals ??= temporal
      .then((place) => evaluate(installation, { ledger, sandbox, signal: supervisor.stopping }, place))
      .finally(() => {
        evals = undefined;
      });
    return evals;
  };

  // The kill switch is served first, since it must not depend on anything that follows.
  const serving = async () => {
    const { token, identify } = ownerToken(stateDir);
    credentials.secrets.add(token);
    const notice = () =>
      hasChangedOnDisk(installation)
        ? 'belay.yaml or policy.yaml has changed. Restart `belay up` to apply it.'
        : undefined;
    const server = await listen(
      stateDir,
      port,
      createApi({ supervisor, logs, identify, notice, redact, evaluate: runEvals }).fetch,
    );
    teardown.add(async () => server.close());
    await supervisor.start();
    await watchWorld(supervisor, report);
    return server.url;
  };
  const [url] = await Promise.all([
    serving(),
    temporal.then((place) => connectAgent(supervisor, sandbox, place, report)),
  ]);

  const standing = trust(supervisor);
  if (standing.some(({ evals, configured }) => evals === 'outdated' && configured !== 'hitl')) {
    report('The agent, policy or pipeline has changed, so the evals are running again.');
    runEvals().catch((error) => report(messageOf(error)));
  }
  return { url, isolation: sandbox.isolation, trust: standing };
}

async function connectAgent(
  supervisor: Supervisor,
  sandbox: Sandbox,
  place: TemporalPlace,
  report: (line: string) => void,
): Promise<void> {
  const agentIsReady = keepAgentRunning(sandbox, place, supervisor.stopping, report);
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
  const connection = await connectWhenUp(place.address, supervisor.stopping).finally(() => clearTimeout(slow));
  const onError = (error: unknown) =>
    error === SHUTDOWN || report(`The gate could not record an action: ${messageOf(error)}`);
  const worker = await gateWorker(connection, place, () => supervisor.gate, onError);
  worker.run().catch((error) => report(`The gate lost Temporal for good (${messageOf(error)}). Restart \`belay up\`.`));
  await agentIsReady;
  supervisor.drive(temporalEngine(place));
}
