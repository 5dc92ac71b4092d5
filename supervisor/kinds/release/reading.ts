// Reads by which an agent investigates. The text goes to the model's next prompt, never to the ledger or the agent.
import { z } from 'zod';
import type { Reading } from '../../../domain/release.ts';
import { count, short } from '../../../domain/text.ts';
import type { Section } from '../../../policies/prompts.ts';
import type { ActionDef } from '../../gate/kind.ts';
import type { Facts } from './facts.ts';

interface Reader {
  parameter: string;
  names(argument: string): string;
  /** Empty if there is no such thing. */
  text(argument: string, facts: Facts, signal: AbortSignal): Promise<string>;
  keep?: Section['keep'];
}

export const READERS: Record<Reading, Reader> = {
  'diff.read': {
    parameter: 'path',
    names: (path) => `the diff${path && ` of ${path}`}`,
    keep: 'each-file',
    async text(path, facts, signal) {
      const { base } = facts.changeFor();
      return base ? facts.world.source.diff({ from: base, to: facts.run.sha, path: path || undefined }, signal) : '';
    },
  },
  'file.read': {
    parameter: 'path',
    names: (path) => `the file ${path}`,
    text: async (path, { world, run }, signal) =>
      new TextDecoder().decode(path ? await world.source.read(run.sha, path, signal) : undefined),
  },
  'log.read': {
    parameter: 'step',
    names: (step) => `the log of step ${step}`,
    keep: 'end',
    async text(step, { world, run }) {
      // Looked up, so that an argument never becomes part of a file's name.
      const record = run.actions.find((each) => each.step !== undefined && String(each.step) === step);
      return (record && (await world.logOf?.(record.id))) ?? '';
    },
  },
};

export const readerOf = (name: string): Reader | undefined =>
  Object.hasOwn(READERS, name) ? READERS[name as Reading] : undefined;

const reading = ({ parameter, names, text }: Reader): ActionDef<Facts, Record<string, string | undefined>> => ({
  input: z.strictObject({ [parameter]: z.string().optional() }),
  effect: 'read',
  title: (input) => `read ${names(input[parameter] ?? '')}`,
  missing: () => [],
  async perform(input, facts, { signal }) {
    const argument = input[parameter] ?? '';
    const found = (await text(argument, facts, signal)).trimEnd();
    // It does not name what was asked for, so that guessing at names counts as a loop.
    if (!found) return { ok: false, result: 'empty', summary: `there is nothing to read at ${short(facts.run.sha)}` };
    return { ok: true, result: 'read', summary: `${names(argument)} has ${count(found.split('\n').length, 'line')}` };
  },
});

export const readings: Record<string, ActionDef<Facts>> = Object.fromEntries(
  Object.entries(READERS).map(([name, reader]) => [name, reading(reader)]),
);
