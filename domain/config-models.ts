import { z } from 'zod';
import { keys, oneOf, text } from './schema-parts.ts';

const Model = keys({
  provider: oneOf(['anthropic', 'openai', 'openai-compatible']),
  model: text,
  url: text.optional(),
  apiKey: text.optional(),
  /** Dollars for a million tokens. */
  price: keys({ input: z.number().nonnegative(), output: z.number().nonnegative() }).optional(),
});
export type ModelConfig = z.infer<typeof Model>;

export const Models = keys({ plan: Model.optional(), reflect: Model.optional(), screen: Model.optional() });
export type ModelsConfig = z.infer<typeof Models>;
export type ModelRole = keyof ModelsConfig;
