// When people look at what an agent did alone, and how closely.
import type { TrustTerms } from '../domain/config-trust.ts';
import type { Reason, Run } from '../domain/run.ts';
import { type Attention, type Decision, type Review, type Rung, SPOT_CHECK, type Vigil } from '../domain/standing.ts';
import { DAY_MS, localTime } from '../domain/text.ts';
import type { ReviewView } from '../domain/trust-views.ts';

export const cadenceAt = (rung: Rung, { review }: TrustTerms): number => review.every ?? (rung === 3 ? 7 : 1) * DAY_MS;

/** One period until the digest lists a decision, and one more to mark it. */
export const overdueIn = ({ decisions }: Review, rung: Rung, terms: TrustTerms, now: number): Decision[] =>
  decisions.filter(({ isOwed, dispute, at }) => isOwed && !dispute && now - at > 2 * cadenceAt(rung, terms));

/** A daily or weekly digest goes out at the owner's hour. With `every` it goes by the stopwatch. */
export function isDigestDue(cadence: number, lastAt: number, { review }: TrustTerms, now: number): boolean {
  if (review.every) return now - lastAt >= cadence;
  const dayNumber = (at: number) => {
    const [date, time = ''] = localTime(at, review.zone).split(' ');
    return Date.parse(`${date}T00:00Z`) / DAY_MS - Number(time < review.at);
  };
  return dayNumber(now) - dayNumber(lastAt) >= cadence / DAY_MS;
}

/** Spreads the hard decisions evenly among the routine ones, so that neither kind comes in a row. */
export function mixed<T extends { isRoutine: boolean }>(decisions: T[]): T[] {
  const placed = [true, false].flatMap((isRoutine) =>
    decisions
      .filter((each) => each.isRoutine === isRoutine)
      .map((decision, index, alike) => ({ decision, place: (index + 0.5) / alike.length })),
  );
  return placed.sort((a, b) => a.place - b.place).map(({ decision }) => decision);
}

export const isSpotCheck = ({ reasons }: { reasons: Reason[] }): boolean =>
  reasons.every(({ rule }) => rule === SPOT_CHECK);

/** A reason to show this routine release to a person, if nobody has been asked anything for a while. */
export function spotCheck(run: Run, { unasked, askedAt = 0 }: Vigil, { sample }: TrustTerms, now: number): Reason[] {
  const last = run.approvals.at(-1);
  const isPicked = last
    ? last.status === 'open' && isSpotCheck(last)
    : sample.every > 0 && unasked + 1 >= sample.every && now - askedAt >= sample.apart;
  const why = 'this routine release was picked for a second look; with no answer it goes ahead';
  return isPicked ? [{ rule: SPOT_CHECK, why }] : [];
}

export function byTeam(answers: Attention[]): ReviewView['teams'] {
  return [...new Set(answers.map(({ team }) => team))].sort().map((team) => {
    const own = answers.filter((answer) => answer.team === team);
    return {
      team,
      answers: own.length,
      opened: own.filter(({ opened }) => opened).length,
      stamps: own.filter(({ isStamp }) => isStamp).length,
      medianMs: own.map(({ ms }) => ms).sort((a, b) => a - b)[own.length >> 1] ?? 0,
    };
  });
}
