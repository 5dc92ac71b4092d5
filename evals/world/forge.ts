import type { Ci } from '../../activities/checks/checks.ts';
import { forgeCi } from '../../activities/checks/forge.ts';
import type { Forge } from '../../activities/forges/forge.ts';
import { gitHubForge } from '../../activities/forges/github.ts';
import { News } from '../../activities/forges/news.ts';
import { patience } from '../pipeline.ts';
import { GREEN, nth } from '../scenario.ts';
import { namesOf, SimulatedGitHub } from './github.ts';
import type { SimulatedWorld } from './world.ts';

/** A release only reads the forge. What writes to it follows the ledger, and is not started here. */
const readOnly = (part: Pick<Forge, 'pullRequestsOf'>) => part as Forge;

export const simulatedForge = (unreviewed: Set<string>): Forge =>
  readOnly({
    pullRequestsOf: async (commits) =>
      new Map(
        commits
          .filter(({ sha }) => !unreviewed.has(sha))
          .map(({ sha, title }) => {
            const number = Number.parseInt(sha.slice(-3), 16) + 1;
            return [sha, { number, title, author: 'developer', url: `https://forge.example.com/pull/${number}` }];
          }),
      ),
  });

/** The real reading of GitHub's checks and the real wait for them, over checks that change from one look to the next. */
export const simulatedCi = (world: SimulatedWorld): Ci => ({
  async check(sha, context) {
    const isCandidate = sha === world.candidate;
    await (isCandidate ? world.reach('ci', undefined, context) : world.candidateEnded(context.signal));
    world.print('ci', context);

    const checks = isCandidate ? world.scenario.ci : GREEN;
    const required = checks.filter(({ required }) => required);
    const statesAt = (look: number) => required.map(({ is }) => nth(is, look));
    const isGreenAt = (look: number) => statesAt(look).every((state) => state === 'passed');
    const api = new SimulatedGitHub(
      checks,
      (look) => isGreenAt(look) && world.note({ what: 'ci-green', sha }, context),
    );
    const forge = gitHubForge(api, 'main', world.redact);
    const last = Number.POSITIVE_INFINITY;
    const timeout = patience(isGreenAt(last) || statesAt(last).includes('failed'));
    return forgeCi(forge, new News(1), { checks: required.flatMap(namesOf), timeout }).check(sha, context);
  },
});
