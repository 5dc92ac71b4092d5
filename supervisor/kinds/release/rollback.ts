import type { Closing } from '../../../domain/run.ts';
import { some } from '../../../domain/text.ts';
import { migrationsIn } from '../../../policies/judges.ts';
import type { RunKind } from '../../gate/kind.ts';
import { inEnvironment } from './define.ts';
import { remediesTaken, remedyIn } from './ending.ts';
import type { Facts, Setup } from './facts.ts';
import { releaseKind } from './release.ts';
import { cancel, putBack, report } from './restore.ts';
import { look } from './versions.ts';

async function migrationsSince(commit: string, facts: Facts, signal: AbortSignal): Promise<string[]> {
  // What was live may be a commit that Belay has never seen.
  const files = await facts.world.source.changedFiles(commit, facts.run.sha, signal).catch(() => []);
  return facts.service ? migrationsIn(files, facts.service, facts.setup.config.services.values()) : [];
}

const restore = inEnvironment({
  effect: 'change',
  title: (environment) => `roll back ${environment}`,
  async perform(environment, facts, context) {
    const before = await look(facts, environment, context, 'trusted');
    const to = facts.run.restoreTo?.[environment] as string;
    const finding = await putBack(environment, facts, context, { to, before });
    const left = finding.ok ? await migrationsSince(to, facts, context.signal) : [];
    if (left.length === 0) return finding;
    return { ...finding, summary: `${finding.summary}, but Belay has not undone ${some(left)}` };
  },
  recover: async () => 'redo',
});

/** A person's rollback. It is closing from the start, so it has no agent and consists only of what it owes. */
export const rollbackKind = (setup: Setup): RunKind<Facts> => ({
  ...releaseKind(setup),
  actions: {},
  remedies: { cancel, restore, report },

  owed: (facts) =>
    Object.keys(facts.run.restoreTo ?? {}).flatMap((name) => [
      ...(facts.stage(name).cutOff ? [remedyIn('cancel', name)] : []),
      remedyIn(facts.run.closing?.restore ? 'restore' : 'report', name),
    ]),

  outcome(facts) {
    const closing = facts.run.closing as Closing;
    const remedies = remediesTaken(facts);
    const failed = remedies.some(({ name, ok }) => name === 'restore' && !ok);
    return {
      status: failed ? 'rollback-failed' : closing.restore ? 'rolled-back' : 'halted',
      reason: [closing.reason, ...remedies.map(({ summary }) => summary)].join('; '),
      page: failed,
      record: 'keep',
    };
  },
});
