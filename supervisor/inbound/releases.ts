import type { Commit, Source } from '../../activities/git/source.ts';
import type { ServiceConfig } from '../../domain/config.ts';
import { InputError, messageOf } from '../../domain/errors.ts';
import { serviceNamed } from '../../domain/parse-config.ts';
import { remembered } from '../../domain/serial.ts';
import { environmentState, type Run } from '../../domain/state.ts';
import type { RunView } from '../../domain/views.ts';
import { liveEnvironment } from '../kinds/release/prepare.ts';
import type { Supervisor } from '../supervisor.ts';
import { admit } from './admission.ts';
import { affects, mergesBetween } from './merges.ts';

export interface ReleaseRequest {
  ref?: string;
  service?: string;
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

/** Fetches, and finds the services that `ref` would change. */
export async function candidatesFor({ config, ledger, worldOf }: Supervisor, { ref, service: named }: ReleaseRequest) {
  const commits = new Map<string, Promise<Commit | undefined>>();
  const candidates: { service: ServiceConfig; commit: Commit }[] = [];
  let isKnown = false;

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
    const live = environmentState(ledger, service.name, liveEnvironment(service)).verified[0]?.sha;
    const isAffected =
      named !== undefined ||
      !service.paths ||
      !live ||
      (await ledger.history.runs({ service: service.name, sha: commit.sha })).length > 0 ||
      affects(
        (await mergesBetween(source, live, commit.sha))?.files ?? (await source.changedFiles(live, commit.sha)),
        service,
      );
    if (isAffected) candidates.push({ service, commit });
  }
  if (!isKnown) throw unknownRef(ref);
  return candidates;
}

export async function release(supervisor: Supervisor, request: ReleaseRequest, by: string): Promise<RunView[]> {
  const { ledger } = supervisor;
  const candidates = await candidatesFor(supervisor, request);
  return ledger.write(async (draft) => {
    const runs: RunView[] = [];
    for (const { service, commit } of candidates) {
      const { sha, title } = commit;
      runs.push(
        await admit(ledger, draft, { kind: 'release', service: service.name, sha, title, trigger: 'person', by }),
      );
    }
    return runs;
  });
}

export async function retry({ config, ledger }: Supervisor, id: string, by: string): Promise<RunView> {
  const { kind, service, sha, title, ended } = await runNamed({ ledger }, id);
  serviceNamed(config, service);
  if (!ended) throw new InputError(`${id} has not ended. Follow it with \`belay show ${id} --watch\`.`);
  if (kind === 'rollback') throw new InputError(`${id} is a rollback. Run \`belay rollback\` again.`);
  return ledger.write((draft) => admit(ledger, draft, { kind, service, sha, title, trigger: 'retry', by }));
}

export async function runNamed({ ledger }: Pick<Supervisor, 'ledger'>, id: string): Promise<Run> {
  const run = await ledger.run(id);
  if (!run) throw new InputError(`There is no run "${id}". \`belay runs\` lists them.`);
  return run;
}
