import { z } from 'zod';
import type { Reason } from '../domain/run.ts';
import { keys, listOf, name, oneOf, text } from '../domain/schema-parts.ts';
import { YamlFile } from '../domain/yaml-file.ts';
import { Freeze, type Period, Window } from './calendar.ts';
import { type Condition, condition, type PolicyFacts } from './conditions.ts';

const ANSWERS = ['allow', 'screen', 'ask', 'deny'] as const;
type Answer = (typeof ANSWERS)[number];

const Rule = keys({
  name,
  when: condition,
  then: oneOf(ANSWERS),
  why: text.optional(),
  approvers: z.int().min(1).optional(),
  notAuthor: z.boolean().optional(),
}).refine(
  ({ then, approvers, notAuthor }) => then === 'ask' || !(approvers || notAuthor),
  'says who approves, so it must say `then: ask`.',
);

const PolicyFile = keys({
  without: listOf(name).default([]),
  rules: z.array(Rule).nullish(),
  windows: z.array(Window).nullish(),
  freezes: z.array(Freeze).nullish(),
});

export interface Policy {
  rules: { reason: Reason; when: Condition; answer: Answer }[];
  calendar: Period[];
}

export interface Ruling {
  answer: Answer;
  /** Every matching rule that gave this answer. */
  reasons: Reason[];
}

/** The rules of `base`, less those the file goes `without`, plus its own. */
export function parsePolicy(source: string, fileName: string, base?: Policy): Policy {
  const file = new YamlFile(fileName, source);
  const { without, rules: own, windows, freezes } = file.parse(PolicyFile);
  const baseNames = base?.rules.map(({ reason }) => reason.rule) ?? [];
  for (const [index, dropped] of without.entries()) {
    if (!baseNames.includes(dropped))
      throw file.complaint(['without', index], `is not a shipped rule. They are: ${baseNames.join(', ')}.`);
  }
  const rules = base?.rules.filter(({ reason }) => !without.includes(reason.rule)) ?? [];
  for (const [index, { name, when, then, why, ...approval }] of (own ?? []).entries()) {
    if (rules.some(({ reason }) => reason.rule === name)) {
      throw file.complaint(['rules', index, 'name'], 'is taken. Rename it, or list the shipped rule under `without`.');
    }
    const isGeneral =
      !approval.approvers &&
      !approval.notAuthor &&
      !/\b(change|tests|service)\b|\b(first|drifted|canary)\b/.test(when.source.replaceAll("'change'", ''));
    rules.push({
      reason: {
        rule: name,
        why: why ?? `it matches \`${when.source}\``,
        ...approval,
        ...(isGeneral && { general: true }),
      },
      when,
      answer: then,
    });
  }
  return { rules, calendar: [...(windows ?? []), ...(freezes ?? [])] };
}

export const explain = (reasons: Reason[]): string => reasons.map(({ rule, why }) => `${why} (${rule})`).join('; ');

export function rule({ rules }: Policy, facts: PolicyFacts): Ruling {
  const matched: Record<Answer, Reason[]> = { allow: [], screen: [], ask: [], deny: [] };
  for (const { reason, answer, when } of rules) {
    const holds = when.holds(facts);
    if (holds instanceof Error)
      matched.deny.push({ rule: reason.rule, why: `the rule could not be evaluated: ${holds.message}` });
    else if (holds) matched[answer].push(reason);
  }
  const answer = ANSWERS.findLast((each) => matched[each].length > 0);
  if (answer) return { answer, reasons: matched[answer] };
  return { answer: 'ask', reasons: [{ rule: 'no-rule', why: `no rule covers ${facts.action.name}` }] };
}
