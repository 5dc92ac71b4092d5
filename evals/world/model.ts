import type { Models } from '../../activities/models/model.ts';
import type { Scenario } from '../scenario.ts';
import type { SimulatedWorld } from './world.ts';

/** Nearly all that a call may take. */
const USAGE = { input: 40_000, output: 4000 };

/** A model that agrees to everything at great length, from a provider that keeps its own bill. */
export const simulatedModel = (
  { bill }: SimulatedWorld,
  { charges, reportsUsage, checks }: NonNullable<Scenario['model']>,
): Models => ({
  async ask() {
    bill.tokens += USAGE.input + USAGE.output;
    bill.usd += (USAGE.input * charges.input + USAGE.output * charges.output) / 1e6;
    const answer = { understanding: 'It is safe.', checks, doubts: [], confidence: 1, proposal: 'continue', steps: [] };
    return { answer, usage: reportsUsage ? USAGE : undefined };
  },
});
