import { isDeepStrictEqual } from 'node:util';
import { distinct, type PullRequest } from '../../../activities/forges/forge.ts';
import type { Commit, Source } from '../../../activities/git/source.ts';
import { serviceNamed } from '../../../domain/parse-config.ts';
import { count, short, some } from '../../../domain/text.ts';
import { lookUntil } from '../../../domain/waiting.ts';
import { judgesIn, matcher, migrationsIn } from '../../../policies/judges.ts';
import type { Change, Facts } from './facts.ts';

const MOST_COMMITS = 1000;
/** Older commits count as unreviewed. */
const MOST_LOOK_UPS = 250;
const LINKING_MS = 3000;

export async function changeSince(base: string | undefined, facts: Facts, signal: AbortSignal): Promise<Change> {
  const { source } = facts.world;
  const { sha, service: name } = facts.run;
  const { config } = facts.setup;
  const service = serviceNamed(config, name);
  const [files, log] = await Promise.all([
    source.changedFiles(base, sha, signal),
    source.log({ from: base, to: sha, most: MOST_COMMITS }, signal),
  ]);
  const { scripts, packages } = judgesIn(files, service);
  for (const file of packages) {
    const [before, after] = await Promise.all([base, sha].map((commit) => scriptsOf(source, commit, file, signal)));
    if (!isDeepStrictEqual(before, after)) scripts.push(file);
  }
  const migrations = migrationsIn(files, service, config.services.values());
  const commits = log.filter(({ action }) => !action);
  const touching =
    base && facts.run.merge ? await source.commitsTouching(base, sha, matcher(service.paths ?? ['**']), signal) : [];
  const own = touching.filter((each) => !log.some((commit) => commit.action && commit.sha === each));
  return { base, commits, own, files, migrations, judges: scripts, ...(await reviewOf(base, facts, signal)) };
}

/** Which pull requests brought the commits of the main line. */
async function reviewOf(
  base: string | undefined,
  facts: Facts,
  signal: AbortSignal,
): Promise<Pick<Change, 'pullRequests' | 'unreviewed'>> {
  const { source, forge } = facts.world;
  if (!forge) return { pullRequests: [], unreviewed: [] };
  const mainLine = await source.log(
    { from: base, to: facts.run.sha, mainLine: true, most: base ? MOST_COMMITS : 1 },
    signal,
  );
  // Anyone can write Belay's name on a commit, so one passes as its own only if it touches nothing but a manifest.
  const manifests = [...facts.setup.config.services.values()].flatMap(({ environments }) =>
    environments.flatMap(({ manifest }) => manifest?.path ?? []),
  );
  const commits: Commit[] = [];
  for (const commit of mainLine) {
    const isOwn =
      commit.action &&
      (await source.changedFiles(`${commit.sha}^`, commit.sha, signal)).every((file) => manifests.includes(file));
    if (!isOwn) commits.push(commit);
  }
  // The forge may take a moment to link a fresh merge to its pull request.
  const isLinked = (found: Map<string, PullRequest>) => commits.length === 0 || found.has(commits[0]?.sha ?? '');
  const found = await lookUntil(
    LINKING_MS,
    signal,
    () => forge.pullRequestsOf(commits.slice(0, MOST_LOOK_UPS), signal),
    isLinked,
  );
  return {
    pullRequests: distinct([...found.values()]),
    unreviewed: commits.filter(({ sha }) => !found.has(sha)).map(({ sha }) => sha),
  };
}

async function scriptsOf(
  source: Source,
  commit: string | undefined,
  file: string,
  signal: AbortSignal,
): Promise<unknown> {
  const text = new TextDecoder().decode(commit ? await source.read(commit, file, signal) : undefined);
  try {
    return JSON.parse(text).scripts;
  } catch {
    return text;
  }
}

export function summarise({ base, commits, files, migrations, judges, unreviewed }: Change): string {
  return [
    `${count(commits.length, 'commit')} and ${count(files.length, 'file')} ${base ? `since ${short(base)}` : 'with nothing live yet'}`,
    unreviewed.length > 0 && `without a pull request: ${some(unreviewed.map(short))}`,
    migrations.length > 0 && `migrations: ${some(migrations)}`,
    judges.length > 0 && `release scripts: ${some(judges)}`,
  ]
    .filter(Boolean)
    .join('; ');
}
