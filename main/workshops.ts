// The real world of coding runs. Loaded when the first one needs it.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pullRequestCi } from '../activities/checks/pull-request.ts';
import { GitBranches } from '../activities/coding/branches.ts';
import { runCheck } from '../activities/coding/checks.ts';
import { GitDrafts } from '../activities/coding/drafts.ts';
import { type Bench, runSession } from '../activities/coding/session.ts';
import { dropDrafts } from '../activities/coding/tidy.ts';
import type { Workshop } from '../activities/coding/workshop.ts';
import type { Logs } from '../activities/commands/logs.ts';
import { Shell } from '../activities/commands/shell.ts';
import { Mirror } from '../activities/git/mirror.ts';
import type { Origin } from '../domain/board.ts';
import { InputError } from '../domain/errors.ts';
import { checkoutsFor } from './coding-checkouts.ts';
import { caveatsOf, confinementOf, installedCli, modelFor, type Surroundings } from './coding-settings.ts';
import type { RealWorld } from './real-world.ts';

export interface WorkshopParts extends Surroundings {
  stateDir: string;
  logs: Logs;
  worlds: Map<string, RealWorld>;
}

export function openWorkshop(parts: WorkshopParts, origin: Origin): Workshop {
  const { config, stateDir, credentials, sandbox, logs, worlds } = parts;
  const world = 'service' in origin ? worlds.get(origin.service) : undefined;
  // Apart from the releases' copy, so that no draft can be named in a release.
  const repos = join(stateDir, 'coding', 'repos');
  const mirror = 'path' in origin ? new Mirror(origin.path, repos) : world?.mirror.copyIn(repos);
  if (!mirror) throw new InputError('belay.yaml no longer has the service that this work is for');
  const drafts = new GitDrafts(mirror);
  const checkouts = checkoutsFor(join(stateDir, 'coding'));
  mkdirSync(checkouts, { recursive: true, mode: 0o700 });
  const place = join(checkouts, `${mirror.id}${'service' in origin ? `-${origin.service}` : ''}`);
  const shellFor = (role: string) => new Shell(drafts, join(place, role), sandbox, credentials.secrets);
  const isolated = sandbox.isolation.is !== 'none';
  const bench: Bench = { shell: shellFor('agents'), drafts, isolated, modelFor: (...of) => modelFor(parts, ...of) };
  const checks = { shell: shellFor('checks'), isolated };
  const { redact } = credentials.secrets;
  const { connection } = world ?? {};
  const ci = 'service' in origin ? config.services.get(origin.service)?.ci : undefined;
  return {
    drafts,
    branches: new GitBranches(mirror, !world),
    store: { folder: mirror.gitDir, keepOnly: (commits, signal) => dropDrafts(mirror, commits, signal) },
    installed: installedCli(),
    caveats: (job) => caveatsOf(parts, job),
    runAgent: async (session, context) => {
      confinementOf(parts, session.job);
      return runSession(bench, session, context);
    },
    check: (job, commit, context) => runCheck(checks, job, commit, context),
    forge: world?.forge,
    ci: ci && 'checks' in ci && connection ? pullRequestCi(connection.forge, connection.news, ci, redact) : undefined,
    logOf: (action) => logs.read(action),
    redact,
  };
}
