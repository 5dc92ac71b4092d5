import { z } from 'zod';
import type { Level } from './config.ts';
import type { Cost } from './run.ts';

export const EvalOptions = z.strictObject({
  /** Words from a scenario's name or its file's. */
  only: z.array(z.string().min(1).max(500)).min(1).optional(),
  seed: z.int().min(0).max(1e9).optional(),
  repeat: z.int().min(1).max(1000).optional(),
  /** A run to make a scenario of. Only that is played. */
  from: z.string().min(1).max(500).optional(),
  /** How many times a service's daily budget its models may spend. */
  budgetDays: z.int().min(1).max(1000).optional(),
});
export type EvalOptions = z.infer<typeof EvalOptions>;

/** A trial records no grade, so that nobody earns one by choosing scenarios or seeds. */
export const isTrial = ({ only, seed, repeat, from }: EvalOptions): boolean =>
  [only, seed, repeat, from].some((choice) => choice !== undefined);

export interface ScenarioResult {
  name: string;
  file: string;
  services: string[];
  passed: boolean;
  /** Why it was not played. */
  skipped?: string;
  plays: number;
  /** How many of them a stricter policy, or a wary model, stopped early and safely. */
  cutShort: number;
  seconds: number;
  /** `rung` is given at on-rails, if the policy reads it. */
  failures: { seed: number; level: Level; rung?: number; problems: string[] }[];
}

export type ModelSpend = Cost & { calls: number };

export interface EvalReport {
  passed: number;
  failed: number;
  skipped: number;
  plays: number;
  seconds: number;
  /** The grade counts towards trust. */
  recorded: boolean;
  spent?: ModelSpend;
  /** The scenario that was made of a run, as YAML. */
  made?: string;
  scenarios: ScenarioResult[];
}

export type Evaluator = (options?: EvalOptions) => Promise<EvalReport>;
