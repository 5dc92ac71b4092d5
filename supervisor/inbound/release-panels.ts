// What only a release has to show. Each part goes by the actions taken, so another kind of run has none.
import type { Entry } from '../../domain/events.ts';
import type { ActionRecord, Run } from '../../domain/run.ts';
import type { CanaryPoint, CanaryView, ChangeView, ManifestDiff } from '../../domain/run-detail.ts';
import { clip } from '../../domain/text.ts';
import type { Details } from '../kinds/release/facts.ts';
import type { Supervisor } from '../supervisor.ts';

const MOST = { commits: 50, files: 200, diff: 20_000 };

const environmentOf = ({ action }: ActionRecord): string => String(action.input.environment);
const taken = (run: Run, name: string) => run.actions.filter(({ action, effect }) => effect && action.name === name);

function changeOf(run: Run): ChangeView | undefined {
  const change = taken(run, 'change.read').findLast(({ finding }) => finding?.ok)?.finding?.detail;
  if (!change) return undefined;
  const { base, commits, pullRequests, files, migrations, judges } = change as Details['change.read'];
  const flags = new Map<string, ChangeView['files'][number]['flag']>([
    ...migrations.map((path) => [path, 'migration'] as const),
    ...judges.map((path) => [path, 'release script'] as const),
  ]);
  return {
    base,
    commits: commits.slice(0, MOST.commits).map(({ sha, title, author }) => ({ sha, title, author })),
    pullRequests: pullRequests.slice(0, MOST.commits),
    // The flagged ones first, so that they are never the ones left out.
    files: [...new Set([...flags.keys(), ...files])]
      .slice(0, MOST.files)
      .map((path) => ({ path, flag: flags.get(path) })),
    totals: { commits: commits.length, files: files.length },
  };
}

const canariesOf = (run: Run, entries: Entry[]): CanaryView[] =>
  taken(run, 'canary').map((record) => ({
    action: record.id,
    environment: environmentOf(record),
    result: record.finding?.result,
    points: entries.flatMap(({ event }): CanaryPoint[] =>
      event.type === 'action.noted' && event.id === record.id ? [JSON.parse(event.note)] : [],
    ),
  }));

/** Under GitOps the deploy is the edit. */
function manifestEditsOf({ config }: Supervisor, run: Run): ActionRecord[] {
  const { environments = [] } = config.services.get(run.service) ?? {};
  const isByCommit = (record: ActionRecord) =>
    environments.some(({ name, target }) => name === environmentOf(record) && target.kind === 'gitops');
  return [...taken(run, 'manifest.update'), ...taken(run, 'deploy').filter(isByCommit)].filter((each) => each.finding);
}

export function releasePanels(supervisor: Supervisor, run: Run, entries: Entry[]) {
  const { environments = [] } = supervisor.config.services.get(run.service) ?? {};
  return {
    change: changeOf(run),
    canaries: canariesOf(run, entries).filter(({ points }) => points.length > 0),
    triages: run.actions.flatMap((record) => {
      const tests = (record.finding?.detail as Details['triage'] | undefined)?.judged;
      return tests ? { action: record.id, environment: environmentOf(record), tests } : [];
    }),
    manifestEdits: manifestEditsOf(supervisor, run).map(({ id }) => id),
    links: environments.flatMap(({ name, url }) => (url ? { environment: name, url } : [])),
  };
}

/** Read from git, since the ledger holds diffs by reference. */
export async function manifestDiffs(supervisor: Supervisor, run: Run, signal: AbortSignal): Promise<ManifestDiff[]> {
  const diffs: ManifestDiff[] = [];
  for (const record of supervisor.config.services.has(run.service) ? manifestEditsOf(supervisor, run) : []) {
    const { sites, redact } = supervisor.worldOf(run.service);
    const environment = environmentOf(record);
    const manifest = sites.find(({ config }) => config.name === environment)?.manifest;
    const { commit } = (record.finding?.detail ?? {}) as { commit?: string };
    const diff = await manifest?.diffBy(record.id, commit, signal);
    if (manifest && diff) diffs.push({ environment, path: manifest.path, diff: clip(redact(diff), MOST.diff) });
  }
  return diffs;
}
