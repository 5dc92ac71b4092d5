import { z } from 'zod';
import { chosen, duration, keys, oneOf, taking, text } from './schema-parts.ts';

export const PROVIDERS = ['anthropic', 'openai', 'openai-compatible'] as const;
export type Provider = (typeof PROVIDERS)[number];

export const providerUrl = text.regex(
  /^(https?:\/\/[^/@\s]+(\/|$)|\$\{)/,
  'must be an http or https URL without a login. Put the key in `apiKey`.',
);

/** Dollars for a million tokens. */
export const Price = keys({ input: z.number().nonnegative(), output: z.number().nonnegative() });

const Model = keys({
  provider: oneOf(PROVIDERS),
  model: text,
  url: providerUrl.optional(),
  apiKey: text.optional(),
  price: Price.optional(),
  timeout: duration.prefault('1m'),
})
  .refine(({ provider, url }) => provider !== 'openai-compatible' || url, 'needs the `url` of its server. Add it.')
  .refine(
    ({ provider, apiKey }) => provider === 'openai-compatible' || apiKey,
    'needs an `apiKey`. Add one that names an environment variable.',
  );
export type ModelConfig = z.infer<typeof Model>;

const ByRole = keys({ plan: Model.optional(), reflect: Model.optional(), screen: Model.optional() });
export type ModelsConfig = z.infer<typeof ByRole>;
export type ModelRole = keyof ModelsConfig;

/** One model may stand alone for the reasoner, and either of the reasoner's roles stands in for the other. */
export const Models = taking(
  [Model, ByRole],
  chosen<ModelsConfig>((value) =>
    'provider' in Object(value) || 'model' in Object(value)
      ? Model.transform((model) => ({ plan: model, reflect: model }))
      : ByRole.transform(({ plan, reflect, screen }) => ({ plan: plan ?? reflect, reflect: reflect ?? plan, screen })),
  ),
);

/** The roles that have a model. */
export const rolesOf = (models: ModelsConfig = {}) =>
  Object.entries(models).filter(([, model]) => model) as [ModelRole, ModelConfig][];
