import { z } from 'zod';
import { canarySchema } from './canary.ts';
import { CodingModels, Method, Repair } from './config-coding.ts';
import { Models } from './config-models.ts';
import { Forge, Notify, People, Registry, Slack, Temporal } from './config-services.ts';
import { TrustTerms } from './config-trust.ts';
import {
  byKey,
  chosen,
  duration,
  globsInRepository,
  keys,
  listOf,
  name,
  oneOf,
  orJust,
  pathInRepository,
  script,
  taking,
  text,
} from './schema-parts.ts';

export const LEVELS = ['hitl', 'on-rails', 'afk'] as const;
export type Level = (typeof LEVELS)[number];

const MODES = ['release', 'observe'] as const;

const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable, without its value.');

const besideCommand = {
  setup: script.optional(),
  cwd: pathInRepository.optional(),
  timeout: duration.optional(),
  env: listOf(variable).default([]),
};

const Command = keys({ run: script, ...besideCommand });
export type Command = z.infer<typeof Command>;

const Smoke = keys({ run: script, junit: pathInRepository.optional(), ...besideCommand });
export type Smoke = z.infer<typeof Smoke>;

const CommandTarget = keys({
  kind: oneOf(['command']),
  /** Only an observed service does without. */
  deploy: script.optional(),
  version: script,
  rollback: script.optional(),
  cancel: script.optional(),
  shift: script.optional(),
  ...besideCommand,
});
export type CommandTarget = z.infer<typeof CommandTarget>;

const ActionsTarget = keys({
  kind: oneOf(['github-actions']),
  workflow: text,
  ref: text.optional(),
  inputs: z
    .record(z.string(), z.coerce.string())
    .refine((inputs) => Object.values(inputs).some((value) => /\{(sha(:\d+)?|image)\}/.test(value)), {
      error: 'must pass {sha} or {image}, or the workflow cannot know what to deploy or to roll back to.',
    }),
  version: script,
  ...besideCommand,
});
export type ActionsTarget = z.infer<typeof ActionsTarget>;

const inCluster = {
  kubeconfig: text.optional(),
  context: text.optional(),
  namespace: name,
  deployment: name.optional(),
  statefulSet: name.optional(),
  timeout: duration.optional(),
};
const NAMES_A_WORKLOAD = 'needs either `deployment` or `statefulSet`. Give one of them.';
const namesAWorkload = ({ deployment, statefulSet }: { deployment?: string; statefulSet?: string }) =>
  !deployment !== !statefulSet;
const controlledFrom = (namespace: string) =>
  orJust('name', keys({ name, namespace: name.default(namespace) })).optional();

const KubernetesTarget = keys({
  kind: oneOf(['kubernetes']),
  ...inCluster,
  route: name.optional(),
  service: name.optional(),
}).refine(namesAWorkload, NAMES_A_WORKLOAD);
const GitOpsTarget = keys({
  kind: oneOf(['gitops']),
  ...inCluster,
  argocd: controlledFrom('argocd'),
  flux: controlledFrom('flux-system'),
})
  .refine(namesAWorkload, NAMES_A_WORKLOAD)
  .refine(({ argocd, flux }) => !argocd !== !flux, 'needs either `argocd` or `flux`. Give one of them.');

const Target = byKey('kind', {
  command: CommandTarget,
  'github-actions': ActionsTarget,
  kubernetes: KubernetesTarget,
  gitops: GitOpsTarget,
});

const checkNames = listOf(text).pipe(z.array(z.string()).min(1));
const Checks = keys({
  checks: checkNames,
  /** What a coding task must pass, if some of `checks` run only on the released branch. */
  beforeMerge: checkNames.optional(),
  timeout: duration.prefault('1h'),
});
export type Checks = z.infer<typeof Checks>;

const Ci = taking(
  [z.string(), Command, Checks],
  chosen<Command | Checks>((value) => (Object(value).checks === undefined ? orJust('run', Command) : Checks)),
);

const Repository = orJust(
  'url',
  keys({
    url: text.refine((url) => !url.startsWith('-'), 'must be a git URL or a path.'),
    branch: text.regex(/^[^-\s:*?[\\^~][^\s:*?[\\^~]*$/, 'must be the name of a branch.').default('main'),
    poll: duration.optional(),
  }),
);
export type RepositoryConfig = z.infer<typeof Repository>;

const Manifest = keys({
  path: pathInRepository,
  key: text.optional(),
  repository: Repository.optional(),
  via: oneOf(['push', 'pull-request']).default('push'),
});
export type ManifestConfig = z.infer<typeof Manifest>;

const Canary = canarySchema(orJust('run', Command));
export type CanaryConfig = z.infer<typeof Canary>;

const Environment = keys({
  name,
  production: z.boolean().optional(),
  url: text.optional(),
  lock: name.optional(),
  scope: name.optional(),
  manifest: orJust('path', Manifest).optional(),
  target: Target,
  canary: Canary.optional(),
  smoke: orJust('run', Smoke).optional(),
  watch: orJust('for', keys({ for: duration, every: duration.prefault('30s') })).optional(),
});

const limits = (defaults: { actions: number; time: string; tokens: number; usd: number }) =>
  keys({
    actions: z.int().positive().default(defaults.actions),
    time: duration.prefault(defaults.time),
    tokens: z.int().nonnegative().default(defaults.tokens),
    usd: z.number().nonnegative().default(defaults.usd),
  }).prefault({});

export const Service = keys({
  autonomy: oneOf(LEVELS).optional(),
  mode: oneOf(MODES).optional(),
  repository: Repository,
  forge: Forge.optional(),
  ci: Ci,
  paths: globsInRepository.optional(),
  migrations: globsInRepository.optional(),
  after: listOf(name).default([]),
  registry: Registry.optional(),
  models: Models.optional(),
  repair: Repair.optional(),
  judges: globsInRepository.default([]),
  image: text.regex(/\{sha(:([7-9]|[1-3]\d|40))?\}/, 'must contain {sha}, or {sha:7} to {sha:40}.').optional(),
  budget: keys({
    run: limits({ actions: 200, time: '6h', tokens: 500_000, usd: 5 }),
    day: limits({ actions: 5000, time: '72h', tokens: 5_000_000, usd: 50 }),
  }).prefault({}),
  deadlines: keys({
    outage: duration.optional(),
    rollout: duration.optional(),
    settle: duration.prefault('10s'),
    approval: duration.prefault('24h'),
    pipeline: duration.prefault('2h'),
  }).prefault({}),
  environments: z.array(Environment).min(1),
});

export const Coding = keys({
  ...Method.shape,
  autonomy: oneOf(LEVELS).default('hitl'),
  models: CodingModels.default({}),
  budget: keys({
    run: limits({ actions: 2000, time: '12h', tokens: 50_000_000, usd: 25 }),
    day: limits({ actions: 20_000, time: '24d', tokens: 500_000_000, usd: 100 }),
  }).prefault({}),
  deadlines: keys({ approval: duration.prefault('24h') }).prefault({}),
});
export type CodingConfig = z.infer<typeof Coding>;

export const Settings = keys({
  autonomy: oneOf(LEVELS).default('hitl'),
  mode: oneOf(MODES).default('release'),
  trust: TrustTerms,
  isolation: oneOf(['auto', 'none']).default('auto'),
  notify: Notify,
  slack: Slack.optional(),
  people: People,
  concurrency: z.int().min(1).default(16),
  agents: z.int().min(0).max(32).default(1),
  ledger: text.optional(),
  logs: keys({ days: z.int().min(1).default(30), megabytes: z.int().min(1).default(1024) }).prefault({}),
  origin: text
    .refine(
      (url) => /^https:\/\/[^/?#@]+\/?$/i.test(url) && URL.canParse(url),
      'must be an HTTPS address with no path, such as https://belay.example.com.',
    )
    .transform((url) => new URL(url).origin)
    .optional(),
  temporal: Temporal.optional(),
  coding: Coding.optional(),
  defaults: z.record(z.string(), z.unknown()).nullish(),
  services: z.record(name, z.record(z.string(), z.unknown()).nullable()).default({}),
});

export type EnvironmentConfig = z.infer<typeof Environment> & {
  production: boolean;
  /** With `{sha}` still to fill in. */
  image?: string;
  deadlines: { outage: number; rollout: number; settle: number };
};

export type ServiceConfig = Omit<z.infer<typeof Service>, 'environments'> & {
  name: string;
  autonomy: Level;
  environments: EnvironmentConfig[];
};

export type Config = Omit<z.infer<typeof Settings>, 'defaults' | 'services' | 'mode'> & {
  services: Map<string, ServiceConfig>;
};
export type Budget = ServiceConfig['budget'];

export const imageFor = (template: string, sha: string): string =>
  template.replace(/\{sha(?::(\d+))?\}/g, (_, length?: string) => sha.slice(0, length ? Number(length) : undefined));

/** Every setting of a service that runs something through the shell. */
export const commandsOf = ({ ci, environments }: Pick<ServiceConfig, 'ci' | 'environments'>) => [
  ...('checks' in ci ? [] : [ci]),
  ...environments.flatMap(({ target, smoke, canary }) =>
    ['env' in target ? target : [], smoke ?? [], canary?.counts ?? []].flat(),
  ),
];

export const imagesOf = ({ environments }: ServiceConfig, sha: string): string[] => [
  ...new Set(environments.flatMap(({ image }) => (image ? imageFor(image, sha) : []))),
];
