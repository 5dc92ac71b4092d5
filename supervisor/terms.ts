import type { CodingConfig } from '../domain/config.ts';
import { serviceNamed } from '../domain/parse-config.ts';
import { CODING, creditOf, DRILLS, reviewOf, standingOf, vigilOf } from '../domain/standing.ts';
import type { State } from '../domain/state.ts';
import type { Trust } from '../domain/trust-views.ts';
import { spotCheck } from '../policies/review.ts';
import { trustOf } from '../policies/trust.ts';
import type { RunKind, Terms } from './gate/kind.ts';
import type { Parts } from './supervisor.ts';

export type OwnersTerms = Omit<Terms, 'trust'> & { trust(service: string, state: State): Trust };

const BRIEF = { actions: 10, time: 120_000, tokens: 0, usd: 0 };
const DRILL_LIMITS = {
  budget: { run: BRIEF, day: { ...BRIEF, actions: 100_000, time: Infinity } },
  approvalMs: BRIEF.time,
};

/** What the config, the policy and the ladder allow each service, coding and the drills. */
export function termsOf(
  { config, coding, policy, ledger, fingerprints, isolated }: Parts & { coding: CodingConfig },
  kinds: Record<string, RunKind>,
): OwnersTerms {
  const settingsOf = (service: string) => (service === CODING ? coding : serviceNamed(config, service));
  return {
    policy,
    concurrency: config.concurrency,
    kindOf: ({ kind }) => kinds[kind] as RunKind,
    limits(service) {
      if (service === DRILLS) return DRILL_LIMITS;
      const { budget, deadlines } = settingsOf(service);
      return { budget, approvalMs: deadlines.approval };
    },
    trust: (service, state) =>
      trustOf({
        configured: service === DRILLS ? 'hitl' : settingsOf(service).autonomy,
        credit: creditOf(service),
        terms: config.trust,
        standing: standingOf(state, service),
        review: reviewOf(state, service),
        drill: vigilOf(state).drills[0],
        fingerprint: fingerprints.get(service) ?? '',
        contained: isolated || config.isolation === 'none',
        now: ledger.now(),
      }),
    spotCheck: (run, state, now) => ({
      reasons: spotCheck(run, vigilOf(state), config.trust, now),
      waitMs: config.trust.sample.wait,
    }),
  };
}
