// What policy's answer `screen` comes to, given the screenings that the ledger holds.
import { z } from 'zod';
import { MODEL_SCREEN } from '../../domain/names.ts';
import type { Action } from '../../domain/protocol.ts';
import type { Reason, Run } from '../../domain/run.ts';
import { actionKey } from '../../domain/state.ts';
import { explain, type Ruling } from '../../policies/rules.ts';
import { definitionOf, type RunKind } from './kind.ts';

export const ScreenInput = z.strictObject({
  action: z.string(),
  baseline: z.string(),
  rules: z.string(),
  title: z.string(),
});
export type ScreenInput = z.infer<typeof ScreenInput>;

const MOST_REFUSALS = 3;
const HANDED_OVER: Reason = {
  rule: 'screen-refusals',
  why: `${MOST_REFUSALS} screenings running did not allow an action, so the rest of the run is for a person`,
};

/** The gate's own action. Its answer holds for this action, over this baseline, under these rules. */
export function screenFor(
  kind: RunKind,
  facts: unknown,
  action: Action,
  { baseline, reasons }: { baseline: string; reasons: Reason[] },
): Action {
  const definition = definitionOf(kind.actions, action.name);
  const input = definition?.input.safeParse(action.input);
  const title = definition && input?.success ? definition.title(input.data, facts) : action.name;
  const question: ScreenInput = { action: actionKey(action), baseline, rules: explain(reasons), title };
  return { name: MODEL_SCREEN, input: question };
}

/** One that a halt cut short was never answered either way. */
const screeningsOf = ({ actions }: Run) =>
  actions.filter(
    ({ action, step, finding }) =>
      action.name === MODEL_SCREEN && step === undefined && finding && finding.result !== 'interrupted',
  );

export function handover(run: Run): Reason[] {
  const recent = screeningsOf(run).slice(-MOST_REFUSALS);
  return recent.length === MOST_REFUSALS && recent.every(({ finding }) => !finding?.ok) ? [HANDED_OVER] : [];
}

/** It stays `screen` only if a model is there to be asked, and has not been. */
export function afterScreening(ruling: Ruling, screen: Action, run: Run, kind: RunKind, facts: unknown): Ruling {
  const ask = (why: string): Ruling => ({ answer: 'ask', reasons: [...ruling.reasons, { rule: 'screen', why }] });
  const latest = screeningsOf(run).findLast(({ action }) => actionKey(action) === actionKey(screen));
  // A refusal stands, so that the agent cannot ask until it is lucky. Leave is for the very next step.
  if (latest?.finding && !latest.finding.ok) return ask(latest.finding.summary);
  if (latest && latest === run.actions.findLast(({ finding }) => finding)) return { ...ruling, answer: 'allow' };
  const [lacking] = definitionOf(kind.remedies, MODEL_SCREEN)?.missing(screen.input, facts) ?? [
    'nothing can screen it',
  ];
  return lacking ? ask(lacking) : ruling;
}
