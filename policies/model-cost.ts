import type { ModelConfig } from '../domain/config-models.ts';
import type { Cost } from '../domain/run.ts';

type Tokens = { input: number; output: number };
type Priced = Pick<ModelConfig, 'price'>;

/** Dollars for a million tokens of a model with no `price`. Meant to be too high. */
export const ASSUMED_PRICE = { input: 20, output: 100 };
/** The instructions, the schema and the prompt together. No token is shorter than a byte. */
export const MOST_REQUEST_BYTES = 40_000;
export const MOST_OUTPUT_TOKENS = 4000;
/** For what a provider adds of its own. */
const FRAMING_TOKENS = 1000;
const MOST: Tokens = { input: MOST_REQUEST_BYTES + FRAMING_TOKENS, output: MOST_OUTPUT_TOKENS };
const MOST_BYTES_PER_TOKEN = 20;
const ABSURD_TIMES = 10;

const costOf = ({ input, output }: Tokens, { price = ASSUMED_PRICE }: Priced): Cost => ({
  tokens: input + output,
  usd: (input * price.input + output * price.output) / 1e6,
});

export const reservationFor = (model: Priced): Cost => costOf(MOST, model);

/** What the server says a call took, even above the reservation. Nothing, if that cannot be true. */
export function settlement(usage: Tokens | undefined, promptBytes: number, model: Priced): Cost | undefined {
  const isCredible = (count: number, least: number, most: number) =>
    Number.isInteger(count) && count >= least && count <= most * ABSURD_TIMES;
  return usage &&
    isCredible(usage.input, promptBytes / MOST_BYTES_PER_TOKEN, MOST.input) &&
    isCredible(usage.output, 1, MOST.output)
    ? costOf(usage, model)
    : undefined;
}

/** Writing to a cache costs up to twice the price of input. Reading from one is cheaper only if the price says so. */
export function costOfUsage(
  { input, cached, stored, output }: Tokens & { cached: number; stored: number },
  price: Tokens & { cached?: number } = { ...ASSUMED_PRICE, cached: ASSUMED_PRICE.input / 10 },
): Cost {
  const { tokens, usd } = costOf({ input, output }, { price });
  const forCache = cached * (price.cached ?? price.input) + stored * 2 * price.input;
  return { tokens: tokens + cached + stored, usd: usd + forCache / 1e6 };
}
