import { Environment } from '@marcbachmann/cel-js';
import { z } from 'zod';
import type { Level } from '../domain/config.ts';
import { messageOf } from '../domain/errors.ts';
import { keys, listOf, name, oneOf, text } from '../domain/schema-parts.ts';
import type { Effect, Reason, Trigger } from '../domain/state.ts';
import { YamlFile } from '../domain/yaml-file.ts';

const ANSWERS = ['allow', 'ask', 'deny'] as const;
type Answer = (typeof ANSWERS)[number];

/** What a kind of run tells policy about an action's surroundings. */
export interface Circumstances {
  environment: { name: string; production: boolean; first: boolean; drifted: boolean };
  change: { files: string[]; migrations: string[]; judges: string[]; authors: string[]; merged: boolean };
  tests: { flaky: string[] };
}

export interface PolicyFacts extends Circumstances {
  action: { name: string; effect: Effect };
  service: string;
  trigger: Trigger;
  level: Level;
  rung: bigint;
  now: Date;
}

const cel = new Environment()
  .registerVariable({ name: 'action', schema: { name: 'string', effect: 'string' } })
  .registerVariable({
    name: 'environment',
    schema: { name: 'string', production: 'bool', first: 'bool', drifted: 'bool' },
  })
  .registerVariable({
    name: 'change',
    schema: {
      files: 'list<string>',
      migrations: 'list<string>',
      judges: 'list<string>',
      authors: 'list<string>',
      merged: 'bool',
    },
  })
  .registerVariable({ name: 'tests', schema: { flaky: 'list<string>' } })
  .registerVariable('service', 'string')
  .registerVariable('trigger', 'string')
  .registerVariable('level', 'string')
  .registerVariable('rung', 'int')
  .registerVariable('now', 'google.protobuf.Timestamp');

const condition = z.preprocess((value) => (typeof value === 'boolean' ? String(value) : value), text);
const PolicyFile = keys({
  without: listOf(name).default([]),
  rules: z.array(keys({ name, when: condition, then: oneOf(ANSWERS), why: text.optional() })).nullish(),
});

interface Rule extends Reason {
  when: string;
  answer: Answer;
  matches(facts: PolicyFacts): unknown;
}

export type Policy = readonly Rule[];

export interface Ruling {
  answer: Answer;
  /** Every matching rule that gave this answer. */
  reasons: Reason[];
}

/** The rules of `base`, less those the file goes `without`, plus its own. */
export function parsePolicy(source: string, fileName: string, base: Policy = []): Policy {
  const file = new YamlFile(fileName, source);
  const { without, rules } = file.parse(PolicyFile);
  const baseNames = base.map(({ rule }) => rule);
  for (const [index, dropped] of without.entries()) {
    if (!baseNames.includes(dropped)) {
      throw file.complaint(['without', index], `is not a shipped rule. They are: ${baseNames.join(', ')}.`);
    }
  }
  const policy = base.filter(({ rule }) => !without.includes(rule));
  for (const [index, { name, when, then, why }] of (rules ?? []).entries()) {
    if (policy.some(({ rule }) => rule === name)) {
      throw file.complaint(['rules', index, 'name'], 'is taken. Rename it, or list the shipped rule under `without`.');
    }
    const checked = cel.check(when);
    if (!checked.valid || !['bool', 'dyn'].includes(checked.type ?? '')) {
      const cause = checked.valid ? `it gives ${checked.type}, not true or false` : firstLine(checked.error);
      throw file.complaint(['rules', index, 'when'], `is not a CEL condition: ${cause}. See docs/policy.md.`);
    }
    policy.push({ rule: name, why: why ?? `it matches \`${when}\``, when, answer: then, matches: cel.parse(when) });
  }
  return policy;
}

const firstLine = (error: unknown): string => messageOf(error).split('\n', 1)[0] as string;

export function rule(policy: Policy, facts: PolicyFacts): Ruling {
  const matched: Record<Answer, Reason[]> = { allow: [], ask: [], deny: [] };
  for (const { rule, why, answer, matches } of policy) {
    try {
      const result = matches(facts);
      if (typeof result !== 'boolean') throw new Error('it gave neither true nor false');
      if (result) matched[answer].push({ rule, why });
    } catch (error) {
      matched.deny.push({ rule, why: `the rule could not be evaluated: ${firstLine(error)}` });
    }
  }
  const answer = ANSWERS.findLast((each) => matched[each].length > 0);
  if (answer) return { answer, reasons: matched[answer] };
  return { answer: 'ask', reasons: [{ rule: 'no-rule', why: `no rule covers ${facts.action.name}` }] };
}
