// Models through the AI SDK, which is loaded at the first call so that a Belay without a model never pays for it.
import type { LanguageModel, LanguageModelUsage } from 'ai';
import type { ModelConfig, ModelRole } from '../../domain/config-models.ts';
import { messageOf } from '../../domain/errors.ts';
import { waryFetch } from '../http.ts';
import type { ModelReply, ModelRequest, Models } from './model.ts';

export type ModelAccess = Pick<ModelConfig, 'provider' | 'model' | 'url' | 'apiKey'>;

const MOST_REPLY_MIB = 1;

export const sdkModels = (roles: Partial<Record<ModelRole, ModelAccess>>): Models => ({
  async ask(request, signal) {
    const access = roles[request.role];
    return access ? ask(access, request, signal) : { problem: `no model has the role ${request.role}` };
  },
});

async function ask(
  access: ModelAccess,
  { system, prompt, schema, maxOutputTokens }: ModelRequest,
  signal: AbortSignal,
): Promise<ModelReply> {
  const { APICallError, generateText, jsonSchema, Output } = await import('ai');
  globalThis.AI_SDK_LOG_WARNINGS = false;
  let usage: ModelReply['usage'];
  try {
    const { output } = await generateText({
      model: await connect(access),
      system,
      prompt,
      output: Output.object({ schema: jsonSchema(schema) }),
      maxOutputTokens,
      // One reservation pays for one request. Another try is another action.
      maxRetries: 0,
      abortSignal: signal,
      providerOptions: { openai: { store: false } },
      // An answer that does not parse has been paid for all the same.
      onStepFinish(step) {
        usage = usageOf(step.usage);
      },
    });
    return { answer: output, usage };
  } catch (error) {
    signal.throwIfAborted();
    const status = APICallError.isInstance(error) && error.statusCode;
    return { problem: `${status ? `HTTP ${status}: ` : ''}${messageOf(error)}`, usage };
  }
}

const usageOf = ({ inputTokens: input, outputTokens: output }: LanguageModelUsage): ModelReply['usage'] =>
  input === undefined || output === undefined ? undefined : { input, output };

/** The URL is always given, or the SDK would take one from the environment. */
async function connect({ provider, model, url, apiKey }: ModelAccess): Promise<LanguageModel> {
  const at = (baseURL: string) => ({ baseURL, apiKey, fetch: waryFetch(MOST_REPLY_MIB) });
  switch (provider) {
    case 'anthropic':
      return (await import('@ai-sdk/anthropic')).createAnthropic(at(url ?? 'https://api.anthropic.com/v1'))(model);
    case 'openai':
      return (await import('@ai-sdk/openai')).createOpenAI(at(url ?? 'https://api.openai.com/v1')).responses(model);
    case 'openai-compatible': {
      const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
      return createOpenAICompatible({ ...at(url as string), name: provider, supportsStructuredOutputs: true })(model);
    }
  }
}
