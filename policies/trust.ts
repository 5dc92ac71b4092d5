import { LEVELS, type Level } from '../domain/config.ts';
import type { TrustTerms } from '../domain/config-trust.ts';
import { type Drill, LEVEL_AT, type Review, type Rung, type Standing } from '../domain/standing.ts';
import { count, DAY_MS, formatDuration, some } from '../domain/text.ts';
import type { Trust } from '../domain/trust-views.ts';
import { overdueIn } from './review.ts';

export interface Candidacy {
  configured: Level;
  terms: TrustTerms;
  /** What the record is counted in. */
  credit?: string;
  standing: Standing;
  review: Review;
  drill?: Drill;
  /** The agent and policy, a dot, and the pipeline. */
  fingerprint: string;
  /** Commands are isolated, or the owner has accepted that they are not. */
  contained: boolean;
  now: number;
}

const RELEASE = 'clean release';
const RUNGS: Rung[] = [1, 2, 3, 4];
const CEILING: Record<Level, Rung> = { hitl: 1, 'on-rails': 3, afk: 4 };
const EVALS_LACK = {
  'never run': 'the evals have not been run (run `belay eval`)',
  outdated: 'the evals have not passed since the agent, policy or pipeline changed (run `belay eval`)',
  failed: 'the evals failed (`belay eval` shows which)',
};

export const lower = (a: Level, b: Level): Level => (LEVELS.indexOf(a) < LEVELS.indexOf(b) ? a : b);

/** With a failure rate above this, so many clean releases in a row would happen less than one time in twenty. */
export const failureBound = (record: number): number => (record > 0 ? 1 - 0.05 ** (1 / record) : 1);

export const drillEvery = ({ drill }: TrustTerms): number => drill.every ?? DAY_MS;

export function trustOf(agent: Candidacy): Trust {
  const { configured, standing } = agent;
  const evals = evalsStatus(agent);
  const lacking = (rung: Rung) => lacksOf(rung, evals, agent);
  const earned = RUNGS.findLast((rung) => lacking(rung).length === 0) ?? 1;
  const rung = RUNGS.findLast((each) => each <= CEILING[configured] && lacking(each).length === 0) ?? 1;
  const next = RUNGS[rung];
  const ceiling = next && next > CEILING[configured] ? [`autonomy is set to ${configured}`] : [];
  return {
    configured,
    earned: LEVEL_AT[earned],
    effective: LEVEL_AT[rung],
    rung,
    record: standing.record,
    agreed: standing.agreed,
    bound: failureBound(standing.record),
    evals,
    lacks: next ? [...lacking(next), ...ceiling] : [],
  };
}

function lacksOf(rung: Rung, evals: Trust['evals'], agent: Candidacy): string[] {
  if (rung === 1) return [];
  const { standing, drill, credit = RELEASE } = agent;
  const isExcused = evals === 'outdated' && rung < 4 && hasOnlyChangedShape(agent);
  return [
    evals !== 'passed' && !isExcused && EVALS_LACK[evals],
    drill?.ok === false && `the last kill drill failed: ${drill.problem} (run \`belay drill\`)`,
    standing.setback !== undefined && `${standing.setback}, and no ${credit} has followed`,
    ...recordLacks(rung, agent),
    ...(rung === 4 ? afkLacks(agent) : []),
    // Going back to a rung is no promotion, or a late review would make every upgrade a lasting demotion.
    ...(rung > (standing.suspendedFrom ?? standing.rung) ? reviewLacks(agent) : []),
  ].filter((lack) => lack !== false);
}

function recordLacks(
  rung: Rung,
  { terms, credit = RELEASE, standing: { record, alone, agreed } }: Candidacy,
): (string | false)[] {
  const lack = (has: number, needs: number, what: string) =>
    has < needs && `the record is ${has} of the ${count(needs, credit)} ${what}`;
  const afk = terms.afk.releases;
  if (rung === 4) return [lack(record, afk, 'that afk needs')];
  // A record that is enough for afk is enough for the rungs below it.
  if (record >= afk) return [];
  const wider = rung === 3 ? (terms.wider?.releases ?? Math.floor(afk / 10)) : 0;
  return [
    lack(record + agreed, Math.min(terms['on-rails'].releases, afk), 'that on-rails needs'),
    lack(alone, wider, 'at on-rails that wider bounds need'),
  ];
}

function afkLacks({
  terms,
  credit = RELEASE,
  standing: { probation },
  drill,
  contained,
  now,
}: Candidacy): (string | false)[] {
  // A drill that could not be run for a few days is no reason to demote.
  const fresh = Math.max(7 * DAY_MS, 2 * drillEvery(terms));
  const { releases } = terms.probation;
  return [
    !!probation &&
      probation.served < releases &&
      `the ${probation.changed} changed, and ${probation.served} of the ${count(releases, credit)} of probation are served`,
    (!drill || now - drill.at > fresh) &&
      `no kill drill was held in the last ${formatDuration(fresh)} (run \`belay drill\`)`,
    !contained && 'commands cannot be isolated here (accept that with `isolation: none`)',
  ];
}

function reviewLacks({ terms, standing, review, now }: Candidacy): (string | false)[] {
  const disputed = review.decisions.filter(({ dispute }) => dispute).map(({ run }) => run);
  const overdue = overdueIn(review, standing.rung, terms, now).length;
  return [
    disputed.length > 0 && `a reviewer disagrees with ${some(disputed)} (\`belay review resolve\`)`,
    overdue > 0 && `the review of ${count(overdue, 'decision')} is overdue (\`belay review\`)`,
  ];
}

/** An agent at afk whose model, target or manifest changed waits for its evals at on-rails, under the same policy. */
function hasOnlyChangedShape({ standing: { probation, evals, rung }, terms, fingerprint }: Candidacy): boolean {
  const agentIn = (print = '') => print.split('.')[0];
  // Evals with a model can outlast a release. They may not outlast the whole probation.
  const isOnProbation = rung > 1 && probation?.wasAfk && probation.served < Math.max(1, terms.probation.releases);
  return !!isOnProbation && evals?.failed === 0 && agentIn(evals.fingerprint) === agentIn(fingerprint);
}

function evalsStatus({ standing: { evals }, fingerprint }: Candidacy): Trust['evals'] {
  if (!evals) return 'never run';
  if (evals.fingerprint !== fingerprint) return 'outdated';
  return evals.failed === 0 && evals.passed > 0 ? 'passed' : 'failed';
}
