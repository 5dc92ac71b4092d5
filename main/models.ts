import type { Models } from '../activities/models/model.ts';
import { sdkModels } from '../activities/models/sdk.ts';
import type { ServiceConfig } from '../domain/config.ts';
import { type ModelConfig, type ModelRole, rolesOf } from '../domain/config-models.ts';
import { NO_SPEND } from '../domain/state.ts';
import { overBudget } from '../policies/budget.ts';
import { ASSUMED_PRICE, MOST_OUTPUT_TOKENS, reservationFor } from '../policies/model-cost.ts';
import { oneLine, Screening, schemaOf } from '../policies/prompts.ts';
import type { Credentials } from './credentials.ts';

/** The service's models, if it has any. No known secret passes in either direction, whoever asks. */
export function modelsOf(service: ServiceConfig, credentials: Credentials): Models | undefined {
  const roles = rolesOf(service.models).map(([role, { provider, model, url, apiKey }]) => {
    const place = `services.${service.name}.models.${role}`;
    const access = { url: url && credentials.url(url, place), apiKey: apiKey && credentials.secret(apiKey, place) };
    return [role, { provider, model, ...access }];
  });
  if (roles.length === 0) return undefined;
  const models = sdkModels(Object.fromEntries(roles));
  const { redact } = credentials.secrets;
  return {
    async ask(request, signal) {
      const reply = await models.ask({ ...request, prompt: redact(request.prompt) }, signal);
      return JSON.parse(JSON.stringify(reply), (_, value) => (typeof value === 'string' ? redact(value) : value));
    },
  };
}

/** For `belay doctor`: the budget has room for a call, and one tiny call gets an answer in the shape asked for. */
export async function tryModel(
  service: ServiceConfig,
  role: ModelRole,
  models: Models,
  signal: AbortSignal,
): Promise<string> {
  const model = service.models?.[role] as ModelConfig;
  const reserved = reservationFor(model);
  const reserves = `a call reserves ${reserved.tokens} tokens and $${reserved.usd.toFixed(2)}`;
  if (overBudget(service.budget, { run: NO_SPEND, day: NO_SPEND }, reserved))
    throw new Error(`${reserves}, which is more than the budget. Raise \`budget\`, or correct \`price\``);
  const question = { system: 'This is a test of the connection.', prompt: 'Answer in JSON with the verdict "allow".' };
  const { answer, problem = 'the answer has the wrong shape' } = await models.ask(
    { role, ...question, schema: schemaOf(Screening), maxOutputTokens: MOST_OUTPUT_TOKENS },
    signal,
  );
  if (!Screening.safeParse(answer).success)
    throw new Error(`${model.model}: ${oneLine(problem, 300)}. Check \`model\`, \`url\` and \`apiKey\``);
  const { input, output } = ASSUMED_PRICE;
  const assumed = model.price ? '' : `, at an assumed $${input} and $${output} a million tokens. Add \`price\``;
  return `${model.model} answers; ${reserves}${assumed}`;
}
