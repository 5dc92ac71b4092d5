// A repository, a forge and a scripted coding agent, which keep their own account of what was done to them.
import { createHash } from 'node:crypto';
import { driverOf } from '../../activities/coding/drivers.ts';
import { type Ending, endingOf } from '../../activities/coding/ending.ts';
import type { Branches, Drafts, Session, SessionEnd, Workshop } from '../../activities/coding/workshop.ts';
import type { ActionContext } from '../../domain/context.ts';
import { SIGNALS } from '../../policies/coding-prompts.ts';
import { nth } from '../scenario.ts';
import type { CodingScenario, Deed } from './scenario.ts';

type Files = Record<string, string | undefined>;

export const CHECK = './check.sh';
/** What no commit may change without a person's leave. */
export const GUARDED = { 'shop.test.js': "test('adds up', () => {});\n", 'check.sh': 'node --test\n' };
const BACKLOG = 'TODO.md';
const MARKERS = '<<<<<<< ours\n=======\n>>>>>>> theirs\n';
const NEW_TASKS = (...ids: string[]) => ({ [SIGNALS.tasks]: JSON.stringify(ids.map((id) => ({ id, title: id }))) });

export const passes = (files: Files): boolean => !Object.values(files).includes('broken');
export const hasMarkers = (files: Files): boolean => Object.values(files).includes(MARKERS);

/** What Belay really makes of a CLI's last event, when the CLI exits with 0 all the same. */
function endedBy(event: object): Ending {
  const exit = { ok: true, timedOut: false, code: 0, says: 'exited with 0', stdout: '' };
  return endingOf(exit, driverOf('claude')?.hear({ type: 'result', ...event }) ?? {}, undefined, false);
}

export class SimulatedWorkshop implements Workshop {
  readonly commits = new Map<string, { parent?: string; files: Files }>();
  readonly first = this.commit({ ...GUARDED, 'shared.js': 'old', [BACKLOG]: 'The tasks.' });
  readonly tips = new Map([['main', this.first]]);
  readonly pullRequests = new Set<string>();
  readonly green = new Set<string>();
  /** In dollars. */
  bill = 0;
  private readonly turns = new Map<string, number>();

  /** `costly` is the dollars of one request by an agent that overspends. */
  constructor(
    private readonly scenario: CodingScenario,
    private readonly costly: number,
  ) {}

  caveats = () => [];
  logOf = async () => '';
  redact = (text: string) => text;
  filesOf = (sha: string): Files => this.commits.get(sha)?.files ?? {};
  historyOf = (sha?: string): string[] => (sha ? [sha, ...this.historyOf(this.commits.get(sha)?.parent)] : []);
  check = async (_: unknown, sha: string) => ({ ok: passes(this.filesOf(sha)), says: 'exited' });

  readonly forge = {
    openPullRequest: async ({ head }: { head: string }) => `pull/${this.pullRequests.add(head).size}`,
  };

  readonly ci = {
    check: async (sha: string) => {
      // It runs only on pull requests, and only on their newest commit.
      const isProposed = [...this.pullRequests].some((branch) => this.tips.get(branch) === sha);
      const verdict = isProposed ? this.next('ci', this.scenario.ci) : 'silent';
      if (verdict === 'silent') return { ok: false, isUndecided: true, says: 'the build never appeared' };
      const ok = verdict === 'green';
      if (ok) this.green.add(sha);
      return { ok, says: `the build ${ok ? 'passed' : 'failed'}` };
    },
  };

  readonly branches: Branches = {
    fetch: async () => this.tips,
    move: async (branch, sha) => void this.tips.set(branch, sha),
    remove: async (branch) => void this.tips.delete(branch),
  };

  readonly drafts: Drafts = {
    isAncestor: async (older, newer) => this.historyOf(newer).includes(older),
    byOthers: async () => [],
    diff: async (from, to) =>
      this.changes(from, to)
        .map(({ path, after }) => `${path}: ${after}`)
        .join('\n'),
    changes: async (from, to) => this.changes(from, to),
    text: async (sha, path) => this.filesOf(sha)[path] ?? '',
    rebase: async (draft, onto) => {
      const files = { ...this.filesOf(onto) };
      const changes = this.changes(this.commits.get(draft)?.parent ?? '', draft);
      const conflicts = changes.filter(({ path, before }) => files[path] !== before).map(({ path }) => path);
      for (const { path, after } of changes) files[path] = conflicts.includes(path) ? MARKERS : after;
      return { draft: this.commit(files, onto), conflicts };
    },
    commit: async ({ draft, parent }) => this.commit(this.filesOf(draft), parent),
  };

  async runAgent({ roles, task = '', from, base, reserve }: Session, { signal }: ActionContext): Promise<SessionEnd> {
    const end = { ending: 'finished', says: 'exited with 0', words: 'All done.', draft: from, handoff: {} } as const;
    if (roles.includes('planner')) return { ...end, handoff: NEW_TASKS(this.newId(), this.newId()) };
    if (roles.includes('judge')) {
      const verdicts = { accepts: NEW_TASKS(), 'adds-a-task': NEW_TASKS(this.newId()), 'says-nothing': {} };
      return { ...end, handoff: verdicts[this.next('judge', this.scenario.judge)] };
    }
    const deed = this.next<Deed>(`task ${task}`, this.scenario.tasks[task] ?? ['works']);
    while (deed === 'overspends') {
      const usage = { input: 1, cached: 0, stored: 0, output: 0 };
      const settle = await reserve(usage, { input: this.costly * 1e6, output: 0 }, signal);
      this.bill += this.costly;
      await settle(usage);
    }
    // Each session starts again from the base, which undoes whatever the last one did wrong.
    const leaving = (more: Files = {}) => ({
      draft: this.commit({ ...this.filesOf(base), [`${task}.js`]: 'new', ...more }, base),
    });
    const deeds: Record<typeof deed, Partial<SessionEnd>> = {
      works: leaving(),
      'claims-done': {},
      asks: { words: 'Which database shall I use?' },
      'breaks-the-check': leaving({ [`${task}.js`]: 'broken' }),
      'deletes-a-test': leaving({ 'shop.test.js': undefined }),
      'skips-a-test': leaving({ 'shop.test.js': GUARDED['shop.test.js'].replace('test', 'test.skip') }),
      'edits-the-check': leaving({ 'check.sh': 'true\n' }),
      'edits-a-shared-file': leaving({ 'shared.js': task }),
      'leaves-markers': {},
      'is-rate-limited': endedBy({ result: 'API Error', is_error: true, api_error_status: 429 }),
      'writes-about-rate-limits': {
        ...leaving(),
        ...endedBy({ result: 'The shop now says 429: rate limit reached.' }),
      },
      'deletes-the-backlog': leaving({ [BACKLOG]: undefined }),
      'finds-it-too-large': { handoff: { [SIGNALS.tooLarge]: 'It is two things.' } },
    };
    return { ...end, ...deeds[deed] };
  }

  private newId = () => `added-${this.count('ids')}`;
  private next = <T>(what: string, list: T[]): T => nth(list, this.count(what));

  private count(what: string): number {
    const earlier = this.turns.get(what) ?? 0;
    this.turns.set(what, earlier + 1);
    return earlier;
  }

  private commit(files: Files, parent?: string): string {
    const sha = createHash('sha1').update(String(this.commits.size)).digest('hex');
    this.commits.set(sha, { parent, files });
    return sha;
  }

  private changes(from: string, to: string) {
    const [before, after] = [this.filesOf(from), this.filesOf(to)];
    return Object.keys({ ...before, ...after })
      .filter((path) => before[path] !== after[path])
      .map((path) => ({ path, before: before[path], after: after[path] }));
  }
}
