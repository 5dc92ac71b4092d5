import { Environment } from '@marcbachmann/cel-js';
import type { Level } from '../domain/config.ts';
import { messageOf } from '../domain/errors.ts';
import type { Effect, Trigger } from '../domain/run.ts';
import { refuse, script } from '../domain/schema-parts.ts';

/** What a kind of run tells policy about an action's surroundings. */
export interface Circumstances {
  environment: { name: string; production: boolean; first: boolean; drifted: boolean; canary: string };
  change: Record<'files' | 'migrations' | 'judges' | 'authors' | 'unreviewed', string[]> & { merged: boolean };
  tests: { flaky: string[] };
}

export const NO_CIRCUMSTANCES: Circumstances = {
  environment: { name: '', production: false, first: false, drifted: false, canary: '' },
  change: { files: [], migrations: [], judges: [], authors: [], unreviewed: [], merged: true },
  tests: { flaky: [] },
};

export interface PolicyFacts extends Circumstances {
  action: { name: string; effect: Effect };
  service: string;
  trigger: Trigger;
  level: Level;
  rung: bigint;
  now: Date;
}

const list = 'list<string>';
const cel = new Environment()
  .registerVariable({ name: 'action', schema: { name: 'string', effect: 'string' } })
  .registerVariable({
    name: 'environment',
    schema: { name: 'string', production: 'bool', first: 'bool', drifted: 'bool', canary: 'string' },
  })
  .registerVariable({
    name: 'change',
    schema: { files: list, migrations: list, judges: list, authors: list, unreviewed: list, merged: 'bool' },
  })
  .registerVariable({ name: 'tests', schema: { flaky: list } })
  .registerVariable('service', 'string')
  .registerVariable('trigger', 'string')
  .registerVariable('level', 'string')
  .registerVariable('rung', 'int')
  .registerVariable('now', 'google.protobuf.Timestamp');

export interface Condition {
  source: string;
  /** An error if it could not be evaluated. */
  holds(facts: PolicyFacts): boolean | Error;
}

const firstLine = (error: unknown): string => messageOf(error).split('\n', 1)[0] as string;

/** CEL, type-checked and compiled as the file is read. */
export const condition = script.transform((source, context): Condition => {
  const checked = cel.check(source);
  if (!checked.valid || !['bool', 'dyn'].includes(checked.type ?? '')) {
    const cause = checked.valid ? `it gives ${checked.type}, not true or false` : firstLine(checked.error);
    return refuse(context, `is not a CEL condition: ${cause}. See docs/policy.md.`);
  }
  const evaluate = cel.parse(source);
  return {
    source,
    holds(facts) {
      try {
        const result = evaluate(facts);
        return typeof result === 'boolean' ? result : new Error('it gave neither true nor false');
      } catch (error) {
        return new Error(firstLine(error));
      }
    },
  };
});
