import { GitHubApi } from '../../activities/forges/github-api.ts';
import { type Check, nth } from '../scenario.ts';

const CONCLUSIONS = { passed: 'success', failed: 'failure', cancelled: 'cancelled', skipped: 'skipped', pending: null };

export const namesOf = ({ check, shards }: Check): string[] =>
  shards === 1 ? [check] : Array.from({ length: shards }, (_, index) => `${check} (${index + 1})`);

/** GitHub's answers about one commit: a page at a time, newest first, with the runs that a rerun left behind. */
export class SimulatedGitHub extends GitHubApi {
  /** How many times the checks have been asked for, less one. */
  private look = -1;

  constructor(
    private readonly checks: Check[],
    private readonly onLook: (look: number) => void,
  ) {
    super({ url: 'simulated', repository: 'simulated/simulated', onSecret() {} });
  }

  override async call<T>(route: string, { page, per_page: size }: Record<string, unknown>): Promise<T> {
    if (route.endsWith('/check-runs') && page === 1) this.onLook(++this.look);
    const onPage = (items: object[]) => items.toReversed().splice((Number(page) - 1) * Number(size), Number(size));
    // Each item of a scenario's `ci` is a workflow, and each run of one is a suite.
    const suites = [
      ...this.checks.map((check, workflow) => ({ check, workflow, state: check.before ?? ('absent' as const) })),
      ...this.checks.map((check, workflow) => ({ check, workflow, state: nth(check.is, this.look) })),
    ];
    const runs = suites.flatMap(({ check, state }, id) =>
      state === 'absent'
        ? []
        : namesOf(check).map((name) => ({
            name,
            status: state === 'pending' ? 'in_progress' : 'completed',
            conclusion: CONCLUSIONS[state],
            app: { id: 1 },
            check_suite: { id },
          })),
    );
    return {
      check_runs: onPage(runs.map((run, id) => ({ id, ...run }))),
      workflow_runs: onPage(suites.map(({ workflow }, id) => ({ check_suite_id: id, workflow_id: workflow }))),
      statuses: [],
    } as T;
  }
}
