// How each coding CLI is started, pointed at the gateway, and understood. Each reads its prompt from standard input.
import type { Cli } from '../../domain/config-coding.ts';
import type { Provider } from '../../domain/config-models.ts';

export interface Connection {
  model?: string;
  /** Absent on a subscription. */
  gateway?: { url: string; token: string; provider: Provider };
  isolated: boolean;
}

/** What one line of its output says. Only these fields of its own events count, never the text of a message. */
export interface Heard {
  words?: string;
  /** Null takes back an earlier one, which a retry has got past. */
  error?: string | null;
  isRateLimit?: boolean;
}

// biome-ignore lint/suspicious/noExplicitAny: a vendor's JSON, of which a few optional fields are read
type Line = any;

export interface Driver {
  /** Those whose protocol it speaks. The first is the default. */
  providers: Provider[];
  needsModel?: boolean;
  /** For a subscription: its login below the user's home, the variable that may stand in for that, and its hosts. */
  login: { file: string; variable?: string; hosts: string[] };
  /** `files` go below its scratch home. */
  start(connection: Connection): { argv: string[]; env?: Record<string, string>; files?: Record<string, string> };
  hear(line: Line): Heard | undefined;
}

const flag = (name: string, value?: string) => (value ? [name, value] : []);
const ANTHROPIC_HOSTS = ['api.anthropic.com', 'console.anthropic.com', 'platform.claude.com', 'claude.ai'];
const OPENAI_HOSTS = ['chatgpt.com', 'auth.openai.com', 'api.openai.com'];

const claude: Driver = {
  providers: ['anthropic'],
  login: { file: '.claude/.credentials.json', variable: 'CLAUDE_CODE_OAUTH_TOKEN', hosts: ANTHROPIC_HOSTS },
  start: ({ model, gateway }) => ({
    argv: [
      ...'claude -p --output-format stream-json --verbose --no-session-persistence'.split(' '),
      ...'--permission-mode acceptEdits --allowedTools Bash Read Edit Write'.split(' '),
      ...flag('--model', model),
    ],
    env: {
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      ...(gateway && { ANTHROPIC_BASE_URL: gateway.url, ANTHROPIC_API_KEY: gateway.token }),
    },
  }),
  hear: ({ type, result, is_error: isError, subtype, api_error_status: status }) =>
    type !== 'result'
      ? undefined
      : isError
        ? { error: String(result ?? subtype), isRateLimit: [429, 529].includes(status) }
        : { words: result },
};

const codex: Driver = {
  providers: ['openai'],
  login: { file: '.codex/auth.json', hosts: OPENAI_HOSTS },
  start: ({ model, gateway, isolated }) => ({
    // Its own sandbox cannot be set up inside Belay's.
    argv: [
      ...['codex', 'exec', '--json', '--ephemeral', '--sandbox', isolated ? 'danger-full-access' : 'workspace-write'],
      ...flag('--model', model),
      '-',
    ],
    env: gateway && { OPENAI_API_KEY: gateway.token },
    files: gateway && {
      '.codex/config.toml': `model_provider = "belay"
[model_providers.belay]
name = "Belay"
base_url = "${gateway.url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`,
    },
  }),
  hear({ type, item, error }) {
    if (type === 'item.completed' && item?.type === 'agent_message') return { words: item.text };
    if (type !== 'turn.failed') return undefined;
    return { error: String(error?.message), isRateLimit: /\b429\b|usage limit/i.test(error?.message) };
  },
};

const PI_APIS = {
  anthropic: 'anthropic-messages',
  openai: 'openai-responses',
  'openai-compatible': 'openai-completions',
};

const pi: Driver = {
  providers: ['anthropic', 'openai', 'openai-compatible'],
  needsModel: true,
  login: { file: '.pi/agent/auth.json', hosts: [...ANTHROPIC_HOSTS, ...OPENAI_HOSTS] },
  start({ model, gateway }) {
    const belay = gateway && {
      baseUrl: gateway.provider === 'anthropic' ? gateway.url : `${gateway.url}/v1`,
      api: PI_APIS[gateway.provider],
      apiKey: gateway.token,
      models: [{ id: model }],
    };
    return {
      argv: [...'pi -p --mode json --no-session'.split(' '), ...flag('--model', belay ? `belay/${model}` : model)],
      env: { PI_OFFLINE: '1' },
      files: belay && { '.pi/agent/models.json': JSON.stringify({ providers: { belay } }) },
    };
  },
  hear({ type, message }) {
    if (type !== 'message_end' || message?.role !== 'assistant') return undefined;
    const { stopReason, errorMessage: error, content } = message;
    if (stopReason === 'error') return { error: String(error), isRateLimit: /^(429|529)\b|usage limit/i.test(error) };
    return { error: null, words: content.map((part: Line) => part.text ?? '').join('') };
  },
};

const DRIVERS: Record<Cli, Driver> = { claude, codex, pi };

/** Nothing, for a command of the owner's own. */
export const driverOf = (agent: string): Driver | undefined =>
  Object.hasOwn(DRIVERS, agent) ? DRIVERS[agent as Cli] : undefined;
