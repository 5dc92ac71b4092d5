// What a request to a model can cost at most, and what its answer says that it did.
import type { Provider } from '../../domain/config-models.ts';
import type { Usage } from './workshop.ts';

type Json = Record<string, unknown>;

/** Some CLIs ask for four times this, and reserving that would leave half a budget unused. */
const MOST_OUTPUT_TOKENS = 32_000;
const FRAMING_TOKENS = 1000;
const MOST_BYTES_PER_TOKEN = 50;
const LONGEST_EVENT = 16 * 2 ** 20;
/** Any other tool runs at the provider, which would be a way out of the sandbox and is paid for apart. */
const LOCAL_TOOL = /^(function|custom|namespace|tool_search|local_shell|apply_patch|(bash|text_editor)_\d+)$/;
/** These bring in text that is not in the request, outlive it, or change its price. */
const DROPPED = [
  ...['mcp_servers', 'container', 'previous_response_id', 'conversation', 'prompt', 'background'],
  ...['service_tier', 'speed', 'web_search_options', 'n'],
];

const LIMIT_KEYS: Record<string, string[]> = {
  '/messages': ['max_tokens'],
  '/responses': ['max_output_tokens'],
  '/chat/completions': ['max_completion_tokens', 'max_tokens'],
};

export const isMetered = (path: string): boolean => Object.hasOwn(LIMIT_KEYS, path);

/** The request as it is sent on: for the model whose price is known, and with a limit on its answer. */
export function bounded(path: string, request: Json, { provider, model }: { provider: Provider; model?: string }) {
  const body = Object.fromEntries(Object.entries(request).filter(([key]) => !DROPPED.includes(key)));
  if (model) body.model = model;
  // Tools may also be declared in the middle of the input.
  for (const holder of [body, ...(Array.isArray(body.input) ? body.input : [])]) {
    if (Array.isArray(holder?.tools))
      holder.tools = holder.tools.filter((tool?: Json) => LOCAL_TOOL.test(String(tool?.type ?? 'function')));
  }
  if (path === '/chat/completions' && body.stream) body.stream_options = { include_usage: true };

  const keys = LIMIT_KEYS[path] ?? [];
  const key = keys.find((each) => body[each] != null) ?? keys.at(provider === 'openai' ? 0 : -1) ?? '';
  const output = isCount(body[key]) && body[key] > 0 ? Math.min(body[key], MOST_OUTPUT_TOKENS) : MOST_OUTPUT_TOKENS;
  const thinking = Object(body.thinking);
  if (thinking.budget_tokens >= output) body.thinking = { ...thinking, budget_tokens: output - 1 };
  for (const each of keys) delete body[each];
  const text = JSON.stringify({ ...body, [key]: output });
  // No token is shorter than a byte.
  const most: Usage = { input: Buffer.byteLength(text) + FRAMING_TOKENS, cached: 0, stored: 0, output };
  return { text, most };
}

const isCount = (value: unknown): value is number => Number.isInteger(value) && (value as number) >= 0;

/** Reads the usage from an answer, whether it is one JSON value or a stream of events. */
export class Meter {
  private readonly decoder = new TextDecoder();
  private held = '';
  private reported: Json = {};
  private isFinal = false;

  constructor(private readonly isStream: boolean) {}

  write(chunk: Uint8Array): void {
    this.held = (this.held + this.decoder.decode(chunk, { stream: true })).slice(-LONGEST_EVENT);
    if (!this.isStream) return;
    const lines = this.held.split('\n');
    this.held = lines.pop() as string;
    for (const line of lines) if (line.startsWith('data:') && line.includes('"usage"')) this.read(line.slice(5));
  }

  /** Nothing, if the answer was cut short or what it reports cannot be true. */
  end(most: Usage): Usage | undefined {
    this.read(this.held.replace(/^data:/, ''));
    const { reported } = this;
    const details = Object(reported.input_tokens_details ?? reported.prompt_tokens_details);
    // OpenAI counts cached tokens in the input, and Anthropic beside it.
    const within = details.cached_tokens ?? 0;
    const usage = {
      input: Number(reported.input_tokens ?? reported.prompt_tokens) - within,
      cached: reported.cache_read_input_tokens ?? within,
      stored: reported.cache_creation_input_tokens ?? 0,
      output: reported.output_tokens ?? reported.completion_tokens,
    } as Usage;
    const least = (most.input - FRAMING_TOKENS) / MOST_BYTES_PER_TOKEN;
    const isCredible = Object.values(usage).every(isCount) && usage.input + usage.cached + usage.stored >= least;
    return this.isFinal && isCredible ? usage : undefined;
  }

  private read(text: string): void {
    try {
      const event = JSON.parse(text);
      const usage = event.usage ?? event.message?.usage ?? event.response?.usage;
      if (!usage) return;
      Object.assign(this.reported, Object.fromEntries(Object.entries(usage).filter(([, value]) => value !== null)));
      this.isFinal = event.type !== 'message_start';
    } catch {
      // Not every line is JSON.
    }
  }
}
