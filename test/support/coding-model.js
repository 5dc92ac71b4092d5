// A scripted model for coding CLIs. It streams Chat Completions, Anthropic Messages and OpenAI Responses.
import { serve } from './servers.js';

export const CODING_KEY = 'scripted-coding-key-0123456789';

const PROTOCOLS = {
  '/v1/chat/completions': {
    hasRun: ({ messages }) => messages.at(-1).role === 'tool',
    events({ command, text }, usage) {
      const call = {
        index: 0,
        id: 'call_1',
        type: 'function',
        function: { name: 'bash', arguments: JSON.stringify({ command }) },
      };
      const delta = { role: 'assistant', ...(command ? { tool_calls: [call] } : { content: text }) };
      return [
        { choices: [{ index: 0, delta, finish_reason: command ? 'tool_calls' : 'stop' }] },
        { choices: [], usage: { prompt_tokens: usage.input, completion_tokens: usage.output } },
      ];
    },
  },
  '/v1/messages': {
    hasRun: ({ messages }) => JSON.stringify(messages).includes('"tool_result"'),
    events({ command, text }, usage, { model, tools = [] }) {
      const name = tools.find((tool) => /^bash$/i.test(tool.name))?.name;
      const [block, delta] = command
        ? [
            { type: 'tool_use', id: 'toolu_1', name, input: {} },
            { type: 'input_json_delta', partial_json: JSON.stringify({ command }) },
          ]
        : [
            { type: 'text', text: '' },
            { type: 'text_delta', text },
          ];
      const message = { id: 'msg_1', type: 'message', role: 'assistant', model, content: [] };
      return [
        { type: 'message_start', message: { ...message, usage: { input_tokens: usage.input, output_tokens: 1 } } },
        { type: 'content_block_start', index: 0, content_block: block },
        { type: 'content_block_delta', index: 0, delta },
        { type: 'content_block_stop', index: 0 },
        {
          type: 'message_delta',
          delta: { stop_reason: command ? 'tool_use' : 'end_turn' },
          usage: { output_tokens: usage.output },
        },
        { type: 'message_stop' },
      ];
    },
  },
  '/v1/responses': {
    hasRun: ({ input }) => input.some(({ type }) => type === 'function_call_output'),
    events({ command, text }, { input, output }) {
      const item = command
        ? {
            type: 'function_call',
            call_id: 'call_1',
            name: 'exec_command',
            arguments: JSON.stringify({ cmd: command }),
          }
        : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] };
      const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output };
      return [
        { type: 'response.output_item.done', item },
        { type: 'response.completed', response: { id: 'resp_1', usage } },
      ];
    },
  },
};

export const streamOf = (path, reply, usage, body = {}) =>
  PROTOCOLS[path]
    .events(reply, usage, body)
    .map((event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`)
    .join('');

/** Runs the lines of the prompt that start with "% ", and then says that all is done. */
export function obedient({ raw, hasRun }) {
  const lines = [...raw.matchAll(/\\n\| % ((?:[^\\"]|\\[^n])*)/g)].map(([, line]) => JSON.parse(`"${line}"`));
  return hasRun || lines.length === 0 ? { text: 'All done.' } : { command: lines.join('\n') };
}

/** `script` may be replaced at any time. It returns `{command}`, `{text}` or `{status, headers}`. */
export async function codingModel(script = obedient) {
  const box = { script, calls: [] };
  const { url, close } = await serve(async ({ url: { pathname }, headers, raw }) => {
    if (!PROTOCOLS[pathname]) return [200, 'a page'];
    const body = JSON.parse(raw);
    const key = headers['x-api-key'] ?? headers.authorization?.replace('Bearer ', '');
    const call = { key, body, raw: raw.toString(), hasRun: PROTOCOLS[pathname].hasRun(body) };
    box.calls.push(call);
    const reply = await box.script(call);
    if (reply.status) return [reply.status, { error: { message: `scripted, for ${key}` } }, reply.headers];
    call.usage = { input: Math.ceil(raw.length / 4), output: 50, ...reply.usage };
    return [200, streamOf(pathname, reply, call.usage, body), { 'content-type': 'text/event-stream' }];
  });
  return Object.assign(box, { url, close });
}
