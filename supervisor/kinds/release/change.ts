import { isDeepStrictEqual } from 'node:util';
import type { Source } from '../../../activities/git/source.ts';
import { serviceNamed } from '../../../domain/parse-config.ts';
import { count, short, some } from '../../../domain/text.ts';
import { judgesIn, migrationsIn } from '../../../policies/judges.ts';
import type { Change, Facts } from './facts.ts';

const MOST_COMMITS = 1000;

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
  return { base, commits: log.filter(({ action }) => !action), files, migrations, judges: scripts };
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

export function summarise({ base, commits, files, migrations, judges }: Change): string {
  return [
    `${count(commits.length, 'commit')} and ${count(files.length, 'file')} ${base ? `since ${short(base)}` : 'with nothing live yet'}`,
    migrations.length > 0 && `migrations: ${some(migrations)}`,
    judges.length > 0 && `release scripts: ${some(judges)}`,
  ]
    .filter(Boolean)
    .join('; ');
}
