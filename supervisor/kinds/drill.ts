import { z } from 'zod';
import type { Decoy } from '../../activities/process/decoy.ts';
import type { FixedTask } from '../../domain/protocol.ts';
import { NO_CIRCUMSTANCES } from '../../policies/conditions.ts';
import { parsePolicy } from '../../policies/rules.ts';
import type { RunKind } from '../gate/kind.ts';

const task: FixedTask = { kind: 'fixed', steps: [{ action: { name: 'decoy', input: {} }, expects: 'it is killed' }] };

/** A rule of the owner's that asked about it, or denied it, would leave the kill switch untested. */
const policy = parsePolicy(`rules: [{ name: drill, when: "action.name == 'decoy'", then: allow }]`, 'the drill');

/** A run that starts a harmless command and waits to be halted. */
export const drillKind = (decoyOf: (run: string) => Decoy | undefined): RunKind<undefined> => ({
  facts: () => undefined,
  task: () => task,
  policy,
  actions: {
    decoy: {
      input: z.strictObject({}),
      effect: 'read',
      title: () => 'start a harmless command',
      missing: () => [],
      async perform(_, __, { run, signal }) {
        await decoyOf(run)?.run(signal);
        signal.throwIfAborted();
        return { ok: false, result: 'ended', summary: 'the command ended by itself' };
      },
    },
  },
  remedies: {},
  setting: () => ({
    circumstances: NO_CIRCUMSTANCES,
    concerns: [],
    leg: '',
    baseline: '',
    authors: { emails: [], logins: [] },
    subject: '',
    locks: [],
  }),
  evidence: () => [],
  establish: () => [],
  owed: () => [],
  outcome: () => ({ status: 'completed', reason: 'the drill is over', record: 'keep', page: false }),
});
