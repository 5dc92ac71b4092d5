// A scripted model on loopback that speaks Anthropic Messages, OpenAI Responses and Chat Completions.
import { PROMPTS } from '../../policies/prompts.ts';
import { serve } from './servers.js';

export const PROVIDERS = ['anthropic', 'openai', 'openai-compatible'];
export const API_KEY = 'scripted-key-0123456789';

/** A reasoner's answer. A step is written as `'file.read app.js'`. */
export const advice = ({ steps = [], ...more } = {}) => ({
  answer: {
    understanding: 'A small change.',
    checks: [],
    doubts: [],
    confidence: 0.9,
    proposal: 'continue',
    steps: steps.map((step) => ({
      action: step.split(' ')[0],
      argument: step.split(' ')[1] ?? '',
      expects: 'no harm',
    })),
    ...more,
  },
});
export const verdict = (verdict, why = 'It looks so.') => ({ answer: { verdict, why } });
export const agreeable = ({ role }) => (role === 'screen' ? verdict('allow') : advice());

const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text }) => text).join(''));
const fromMessages = ([system, user]) => ({ system: textOf(system.content), prompt: textOf(user.content) });
const parsedOr = (text, otherwise) => {
  try {
    return JSON.parse(text);
  } catch {
    return otherwise;
  }
};

const PROTOCOLS = {
  '/v1/messages': {
    provider: 'anthropic',
    read: ({ system, messages }) => fromMessages([{ content: system }, ...messages]),
    write: (text, usage, { model, tools }) => ({
      type: 'message',
      id: 'msg_1',
      model,
      role: 'assistant',
      // For a model that it does not know to have structured output, the SDK asks for a tool call.
      content: [
        tools && parsedOr(text)
          ? { type: 'tool_use', id: 'toolu_1', name: tools[0].name, input: parsedOr(text) }
          : { type: 'text', text },
      ],
      stop_reason: tools && parsedOr(text) ? 'tool_use' : 'end_turn',
      usage: usage ? { input_tokens: usage.input, output_tokens: usage.output } : undefined,
    }),
  },
  '/v1/responses': {
    provider: 'openai',
    read: ({ input }) => fromMessages(input),
    write: (text, usage, { model }) => ({
      id: 'resp_1',
      created_at: 1,
      model,
      output: [
        { type: 'message', id: 'msg_1', role: 'assistant', content: [{ type: 'output_text', text, annotations: [] }] },
      ],
      usage: usage ? { input_tokens: usage.input, output_tokens: usage.output } : undefined,
    }),
  },
  '/v1/chat/completions': {
    provider: 'openai-compatible',
    read: ({ messages }) => fromMessages(messages),
    write: (content, usage, { model }) => ({
      id: 'chatcmpl-1',
      created: 1,
      model,
      choices: [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }],
      usage: usage ? { prompt_tokens: usage.input, completion_tokens: usage.output } : undefined,
    }),
  },
};

/**
 * `script`, which may be replaced at any time, gets `{role, provider, system, prompt, key, body}` and returns one of
 * `{answer}`, `{text}`, `{status, message, headers}` or `{hang: true}`. Beside the first two, `usage` may be given, or null.
 */
export async function modelServer(script = agreeable) {
  const box = { script, calls: [] };
  const { server, url, close } = await serve(async ({ url, headers, raw }) => {
    const protocol = PROTOCOLS[url.pathname];
    const body = parsedOr(raw.toString());
    if (!protocol || !body) return [404, { error: { message: 'not found' } }];
    const { system, prompt } = protocol.read(body);
    const role = ['plan', 'reflect', 'screen'].find((each) => system.startsWith(PROMPTS[each]));
    const key = headers['x-api-key'] ?? headers.authorization?.replace('Bearer ', '');
    const call = { role, provider: protocol.provider, system, prompt, key, body, bytes: raw.length };
    box.calls.push(call);
    const {
      answer,
      text = JSON.stringify(answer),
      status,
      message = 'scripted',
      hang,
      ...reply
    } = await box.script(call);
    if (hang) await new Promise(() => {});
    if (status) return [status, { type: 'error', error: { type: 'error', message } }, reply.headers];
    const honest = { input: Math.ceil(Buffer.byteLength(system + prompt) / 4), output: Math.ceil(text.length / 4) };
    call.usage = reply.usage === undefined ? honest : reply.usage;
    return [200, protocol.write(text, call.usage, body)];
  });
  server.on('request', (_, response) => Object.assign(box, { response }));
  /** What belay.yaml says of this model. */
  const config = (provider = 'anthropic', more = {}) => ({
    provider,
    model: 'scripted',
    url: `${url}/v1`,
    apiKey: API_KEY,
    price: { input: 3, output: 15 },
    ...more,
  });
  return Object.assign(box, { server, url, close, config });
}
