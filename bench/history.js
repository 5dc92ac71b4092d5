import { prepareFolder, readInstallation } from '../main/installation.ts';
import { openLedger } from '../supervisor/ledger/sqlite.ts';

const MONTH_MS = 30 * 86_400_000;
const RUNS_PER_WRITE = 200;

/** The outline of a release. One in twenty is rolled back in production. */
function eventsOf(index, services) {
  const service = `s${index % services}`;
  const [run, sha] = [`${service}-${index}`, index.toString(16).padEnd(40, 'f')];
  const isBad = index % 19 === 18;
  const deploys = ['staging', 'production'].flatMap((environment, step) => {
    const [id, where] = [`${run}/${step}`, { run, service, environment }];
    const action = { name: 'deploy', input: { environment } };
    const permit = { level: 'on-rails', rules: ['clean-release'] };
    return [
      { type: 'action.started', run, id, step, action, title: `deploy to ${environment}`, effect: 'change', permit },
      { type: 'environment.deploying', ...where, sha },
      { type: 'action.finished', run, id, finding: { ok: true, result: 'deployed', summary: 'the deploy finished' } },
      isBad && step === 1
        ? {
            type: 'environment.restored',
            ...where,
            sha: Math.max(0, index - services)
              .toString(16)
              .padEnd(40, 'f'),
          }
        : { type: 'environment.verified', ...where, sha },
    ];
  });
  const status = isBad ? 'rolled-back' : 'released';
  return [
    { type: 'run.admitted', run, kind: 'release', service, sha, title: `Change number ${index}`, trigger: 'merge' },
    ...deploys,
    { type: 'run.closing', run, cause: 'done', reason: 'the agent is done', restore: true },
    {
      type: 'run.ended',
      run,
      status,
      reason: `it was ${status}`,
      record: 'credit',
      review: isBad ? 'hard' : 'routine',
    },
  ];
}

/** Writes `runs` runs from the last month into the ledger. `liveOn` are commits that each environment then went through. */
export async function fillHistory(project, runs, services, liveOn = []) {
  const installation = readInstallation(project.folder);
  prepareFolder(installation);
  const ledger = await openLedger(installation.stateDir);
  for (let first = 0; first < runs; first += RUNS_PER_WRITE) {
    ledger.now = () => Math.round(Date.now() - MONTH_MS * (1 - first / runs));
    await ledger.append(
      ...Array.from({ length: RUNS_PER_WRITE }, (_, each) => eventsOf(first + each, services)).flat(),
    );
  }
  for (const sha of liveOn)
    for (const { name: service, environments } of installation.config.services.values())
      await ledger.append(
        ...environments.map(({ name }) => ({ type: 'environment.verified', service, environment: name, sha })),
      );
  await ledger.close();
}
