import { isRemote } from '../activities/git/mirror.ts';
import type { ServiceConfig } from '../domain/config.ts';
import { InputError, messageOf } from '../domain/errors.ts';
import { remembered } from '../domain/serial.ts';
import { serviceState } from '../domain/state.ts';
import { pollBranch } from '../supervisor/inbound/branch-watch.ts';
import { surveyAll } from '../supervisor/inbound/survey.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { type Report, Sweep } from '../supervisor/sweeps/sweep.ts';
import type { RealWorld } from './real-world.ts';

const POLL_MS = { remote: 10_000, local: 1000 };
const SURVEY_MS = 60_000;
const FIRST_SURVEY_MS = 1000;

/** Starts watching branches and environments. Resolves once any later merge is sure to be noticed. */
export async function watchWorld(
  supervisor: Supervisor,
  worlds: Map<string, RealWorld>,
  report: Report,
): Promise<void> {
  const { config, ledger, worldOf, stopping } = supervisor;
  const bySource = new Map<string, ServiceConfig[]>();
  for (const service of config.services.values())
    remembered(bySource, worldOf(service.name).source.id, (): ServiceConfig[] => []).push(service);

  const watch = async (services: ServiceConfig[]) => {
    const [{ name, repository }] = services as [ServiceConfig];
    const { source, redact } = worldOf(name);
    const poll = (signal: AbortSignal) =>
      pollBranch(ledger, source, services, signal).catch((error) => {
        throw new Error(redact(messageOf(error)));
      });
    // A branch that was seen before may be down now; one that never was is more likely misspelt.
    if (services.some((service) => serviceState(ledger, service.name).seen?.source !== source.id)) {
      await poll(stopping).catch(({ message }) => {
        throw new InputError(
          `belay.yaml: the repository of ${name} cannot be read (${message}). Check its url and branch.`,
        );
      });
    }
    const every = Math.min(
      ...services.map(({ repository }) => repository.poll ?? POLL_MS[isRemote(repository.url) ? 'remote' : 'local']),
    );
    const sweep = new Sweep(`watching ${repository.branch} for ${name}`, every, poll, report);
    for (const service of services) supervisor.branchWatches.set(service.name, sweep);
    for (const news of new Set(services.map(({ name }) => worlds.get(name)?.connection?.news)))
      news?.on('branch', () => sweep.kick());
    supervisor.keep(sweep);
  };
  await Promise.all([...bySource.values()].map(watch));

  // Worth a short wait, so that the first `belay status` knows what is live.
  await new Promise<void>((surveyed) => {
    const survey = (signal: AbortSignal) => surveyAll(supervisor, signal).finally(surveyed);
    supervisor.keep(new Sweep('reading versions', SURVEY_MS, survey, report));
    setTimeout(surveyed, FIRST_SURVEY_MS).unref();
  });
}
