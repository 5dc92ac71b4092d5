import type { Commit, Source } from '../../activities/git/source.ts';
import type { ServiceConfig } from '../../domain/config.ts';
import { InputError, messageOf } from '../../domain/errors.ts';
import { serviceNamed } from '../../domain/parse-config.ts';
import type { Run } from '../../domain/run.ts';
import { remembered } from '../../domain/serial.ts';
import { environmentState, openRunsOf } from '../../domain/state.ts';
import { short } from '../../domain/text.ts';
import type { RunView } from '../../domain/views.ts';
import { liveEnvironment } from '../kinds/release/prepare.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Supervisor } from '../supervisor.ts';
import { admit, kindFor, mergeOf } from './admission.ts';
import { affects, mergesBetween } from './merges.ts';
import { survey } from './survey.ts';
import { retryWork } from './work.ts';

export interface ReleaseRequest {
  ref?: string;
  service?: string;
  /** The reason for going through windows and freezes. */
  breakGlass?: string;
}

/** The commit that a person means by `ref`. One of Belay's manifest commits stands for the merge before it. */
export async function commitAt(source: Source, ref = 'HEAD'): Promise<Commit | undefined> {
  const sha = await source.resolve(ref);
  if (!sha) return undefined;
  const [own] = await source.log({ to: sha, most: 1 });
  return own?.action ? (await source.log({ to: sha, mainLine: true, most: 5000 })).find(({ action }) => !action) : own;
}

export const unknownRef = (ref: string | undefined) =>
  new InputError(`"${ref}" is not a commit, branch or tag of the repository. Push it, or check the spelling.`);

/** Just after the first start, a service that has not been looked at yet would pass for one that was never deployed. */
async function surveyIfUnseen(supervisor: Supervisor, service: ServiceConfig): Promise<void> {
  const name = liveEnvironment(service);
  const site = supervisor.worldOf(service.name).sites.find(({ config }) => config.name === name);
  if (site && environmentState(supervisor.ledger, service.name, name).running === undefined)
    await survey(supervisor, service.name, site, supervisor.stopping);
}

/** Fetches, and finds the services that `ref` would change. */
export async function candidatesFor(supervisor: Supervisor, { ref, service: named }: ReleaseRequest) {
  const { config, ledger, worldOf } = supervisor;
  const commits = new Map<string, Promise<Commit | undefined>>();
  const candidates: { service: ServiceConfig; commit: Commit }[] = [];
  const changes = new Map<string, Promise<string[]>>();
  let isKnown = false;
  if (config.services.size === 0) throw new InputError('This Belay only codes. Add a service to belay.yaml.');

  for (const service of named === undefined ? config.services.values() : [serviceNamed(config, named)]) {
    const { source } = worldOf(service.name);
    const commit = await remembered(commits, source.id, async () => {
      await source.fetch(undefined, ref !== undefined).catch((error) => {
        throw new Error(`The repository of ${service.name} cannot be fetched: ${messageOf(error)}`);
      });
      return commitAt(source, ref);
    });
    if (!commit) continue;
    isKnown = true;
    if (named === undefined && service.paths) await surveyIfUnseen(supervisor, service);
    const live = environmentState(ledger, service.name, liveEnvironment(service)).verified[0]?.sha;
    const changesSince = async (base: string) =>
      affects(
        await remembered(
          changes,
          `${source.id} ${base}`,
          async () => (await mergesBetween(source, base, commit.sha))?.files ?? source.changedFiles(base, commit.sha),
        ),
        service,
      );
    // A revert may leave all as it is live, and still undo a commit that is on its way.
    const undoes = async ({ sha }: Run) => (await source.isAncestor(sha, commit.sha)) && changesSince(sha);
    const isAffected =
      named !== undefined ||
      !service.paths ||
      !live ||
      (await ledger.history.runs({ service: service.name, sha: commit.sha })).length > 0 ||
      (await changesSince(live)) ||
      (await Promise.all(openRunsOf(ledger, service.name).map(undoes))).includes(true);
    if (isAffected) candidates.push({ service, commit });
  }
  if (!isKnown) throw unknownRef(ref);
  return candidates;
}

export async function release(supervisor: Supervisor, request: ReleaseRequest, by: string): Promise<RunView[]> {
  const { ledger } = supervisor;
  const candidates = await candidatesFor(supervisor, request);
  const commits = candidates.map(({ commit }) => commit.sha);
  return ledger.write(async (draft) => {
    const runs: RunView[] = [];
    for (const { service, commit } of candidates) {
      const { sha, title } = commit;
      const admission = { kind: kindFor(service), service: service.name, sha, title, by, merge: mergeOf(sha, commits) };
      let run = await admit(ledger, draft, { ...admission, trigger: 'person' });
      if (request.breakGlass && run.status !== 'released') {
        if (run.endedAt) run = await admit(ledger, draft, { ...admission, trigger: 'retry' });
        breakGlass(draft, run, by, request.breakGlass);
      }
      await refuseIfTakenOut(supervisor, service, run);
      runs.push(run);
    }
    return runs;
  });
}

/** It passes windows and freezes, and nothing else: evidence, rules and approvals hold as ever. */
function breakGlass(draft: Draft, { id: run, service, sha }: RunView, by: string, reason: string): void {
  const text = `BREAK GLASS: ${by} is releasing ${service} ${short(sha)} regardless of windows and freezes: ${reason}`;
  draft.add(
    { type: 'run.glass-broken', run, by, reason },
    { type: 'message.queued', notice: { topic: 'break-glass', page: true, text, service, run, sha } },
  );
  for (const other of openRunsOf(draft, service)) {
    if (other.id === run || other.waiting?.for !== 'window') continue;
    draft.add({
      type: 'run.closing',
      run: other.id,
      cause: 'superseded',
      reason: `${run} broke the glass`,
      restore: true,
      supersededBy: run,
    });
  }
}

/** Joining an old run would report as released a commit that has since been rolled back. */
async function refuseIfTakenOut(
  { ledger, worldOf }: Supervisor,
  service: ServiceConfig,
  { id, sha, status }: RunView,
): Promise<void> {
  const live = environmentState(ledger, service.name, liveEnvironment(service)).verified[0]?.sha;
  if (status !== 'released' || !live || (await worldOf(service.name).source.isAncestor(sha, live))) return;
  throw new Error(
    `${id} released ${short(sha)}, but ${short(live)} has replaced it. \`belay retry ${id}\` releases it again.`,
  );
}

export async function retry({ config, ledger }: Supervisor, id: string, by: string): Promise<RunView> {
  const run = await runNamed({ ledger }, id);
  const { kind, service, sha, title, ended } = run;
  if (!ended) throw new InputError(`${id} has not ended. Follow it with \`belay show ${id} --watch\`.`);
  if (kind === 'rollback') throw new InputError(`${id} is a rollback. Run \`belay rollback\` again.`);
  if (run.board) return retryWork({ config, ledger }, run, by);
  const admission = { kind: kindFor(serviceNamed(config, service)), service, sha, title, by };
  return ledger.write((draft) => admit(ledger, draft, { ...admission, trigger: 'retry' }));
}

export async function runNamed({ ledger }: Pick<Supervisor, 'ledger'>, id: string): Promise<Run> {
  const run = await ledger.run(id);
  if (!run) throw new InputError(`There is no run "${id}". \`belay runs\` lists them.`);
  return run;
}
