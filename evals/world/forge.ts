import type { Ci } from '../../activities/checks/checks.ts';
import { forgeCi } from '../../activities/checks/forge.ts';
import type { Forge, Check as Reported } from '../../activities/forges/forge.ts';
import { News } from '../../activities/forges/news.ts';
import { patience } from '../pipeline.ts';
import { type Check, GREEN, nth } from '../scenario.ts';
import type { SimulatedWorld } from './world.ts';

const STATES = { passed: 'passed', failed: 'failed', pending: 'pending', cancelled: 'void', skipped: 'void' } as const;

/** A release only reads the forge. What writes to it follows the ledger, and is not started here. */
const readOnly = (part: Pick<Forge, 'checks'> | Pick<Forge, 'pullRequestsOf'>) => part as Forge;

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

const namesOf = ({ check, shards }: Check): string[] =>
  shards === 1 ? [check] : Array.from({ length: shards }, (_, index) => `${check} (${index + 1})`);

/** The real wait for a forge's checks, over checks that change from one look to the next. */
export const simulatedCi = (world: SimulatedWorld): Ci => ({
  async check(sha, context) {
    const isCandidate = sha === world.candidate;
    await (isCandidate ? world.reach('ci', undefined, context) : world.candidateEnded(context.signal));
    world.print('ci', context);

    const checks = isCandidate ? world.scenario.ci : GREEN;
    const required = checks.filter(({ required }) => required);
    const statesAt = (look: number) => required.map(({ is }) => nth(is, look));
    const isGreenAt = (look: number) => statesAt(look).every((state) => state === 'passed');
    let looks = 0;
    const forge = readOnly({
      async checks() {
        const look = looks++;
        if (isGreenAt(look)) world.note({ what: 'ci-green', sha }, context);
        return checks.flatMap((check): Reported[] => {
          const word = nth(check.is, look);
          return word === 'absent' ? [] : namesOf(check).map((name) => ({ name, word, state: STATES[word] }));
        });
      },
    });
    const last = Number.POSITIVE_INFINITY;
    const timeout = patience(isGreenAt(last) || statesAt(last).includes('failed'));
    return forgeCi(forge, new News(1), { checks: required.flatMap(namesOf), timeout }).check(sha, context);
  },
});
