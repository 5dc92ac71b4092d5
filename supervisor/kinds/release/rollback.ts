import type { Closing } from '../../../domain/run.ts';
import type { RunKind } from '../../gate/kind.ts';
import { inEnvironment } from './define.ts';
import { remediesTaken, remedyIn } from './ending.ts';
import type { Facts, Setup } from './facts.ts';
import { releaseKind } from './release.ts';
import { cancel, putBack, report } from './restore.ts';
import { look } from './versions.ts';

const restore = inEnvironment({
  effect: 'change',
  title: (environment) => `roll back ${environment}`,
  async perform(environment, facts, context) {
    const before = await look(facts, environment, context, 'trusted');
    return putBack(environment, facts, context, { to: facts.run.restoreTo?.[environment] as string, before });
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
