import { InputError } from '../../domain/errors.ts';
import type { Mark } from '../../domain/events.ts';
import type { Person } from '../../domain/people.ts';
import { answersOf, type Review, standingOf, vigilOf } from '../../domain/standing.ts';
import type { Notice } from '../../domain/state.ts';
import { count } from '../../domain/text.ts';
import { decisionLine, type ReviewView, teamLine } from '../../domain/trust-views.ts';
import { byTeam, cadenceAt, isDigestDue, mixed, overdueIn } from '../../policies/review.ts';
import type { Supervisor } from '../supervisor.ts';
import { type Report, Sweep } from '../sweeps/sweep.ts';

/** More, with their buttons, would not fit in one Slack message. */
const IN_A_DIGEST = 12;
const ON_A_PAGE = 100;

export const reviewsOf = ({ climbers, ledger }: Supervisor): Review[] =>
  ledger.all('review').filter(({ service }) => climbers.includes(service));

export const decisionsIn = (reviews: Review[]): number =>
  reviews.reduce((sum, { decisions }) => sum + decisions.length, 0);

/** The services that have waited longest, until there is a page of decisions. */
export function reviewView(supervisor: Supervisor, all = reviewsOf(supervisor)): ReviewView {
  const { config, ledger } = supervisor;
  const oldest = ({ decisions }: Review) => decisions[0]?.at ?? 0;
  const reviews: Review[] = [];
  for (const review of all.toSorted((a, b) => oldest(a) - oldest(b))) {
    if (decisionsIn(reviews) >= ON_A_PAGE) break;
    reviews.push(review);
  }
  const decisions = reviews.flatMap((review) => {
    const { service } = review;
    const overdue = overdueIn(review, standingOf(ledger, service).rung, config.trust, ledger.now());
    return review.decisions.map((decision) => ({ ...decision, service, isOverdue: overdue.includes(decision) }));
  });
  return {
    decisions: mixed(decisions.sort((a, b) => a.at - b.at)).map(({ isRoutine: _, isOwed: __, ...shown }) => shown),
    later: decisionsIn(all) - decisions.length,
    unlisted: all.reduce((sum, { unlisted }) => sum + unlisted, 0),
    teams: byTeam(answersOf(ledger)),
  };
}

export function markDecision(
  { ledger, glances }: Supervisor,
  { run, mark, comment }: { run: string; mark: Mark; comment?: string },
  by: Person,
): Promise<{ run: string; says: string }> {
  return ledger.write((draft) => {
    const review = ledger.all('review').find(({ decisions }) => decisions.some((each) => each.run === run));
    if (!review) throw new InputError(`${run} is not waiting for review. \`belay review\` lists what is.`);
    const { service } = review;
    const { dispute } = review.decisions.find((each) => each.run === run) ?? {};
    if (dispute && mark !== 'resolve')
      throw new InputError(`${dispute.by} disagrees with ${run}. Settle it with \`review resolve\` and a comment.`);
    if (mark === 'resolve' && !dispute) throw new InputError(`Nobody disagrees with ${run}. Agree or disagree.`);
    if (mark === 'resolve' && !comment) throw new InputError('Say in a comment how it was settled.');

    const attention = mark === 'resolve' ? undefined : glances.measure(by, run, { inAList: true });
    draft.add({ type: 'review.marked', service, run, by: by.name, mark, comment, attention });
    const says = {
      agree: `${by.name} agrees with ${run}`,
      disagree: `${by.name} disagrees with ${run}, so ${service} is not promoted until that is resolved`,
      resolve: `${by.name} resolved the disagreement with ${run}`,
    }[mark];
    const text = `${says}${comment ? `: ${comment}` : '.'}`;
    if (mark !== 'agree')
      draft.add({ type: 'message.queued', notice: { topic: 'review', page: false, text, service } });
    return { run, says: text };
  });
}

export function digestOf({ decisions, later, unlisted, teams }: ReviewView): Notice {
  const listed = decisions.slice(0, IN_A_DIGEST);
  const statuses = [...new Set(decisions.map(({ status }) => status))];
  const outcomes = statuses.map((status) => `${decisions.filter((each) => each.status === status).length} ${status}`);
  const text = [
    decisions.length > 0
      ? `Belay made ${count(decisions.length + later + unlisted, 'decision')} by itself. To review: ${outcomes.join(', ')}${later > 0 ? `, and ${later} more` : ''}. \`belay review\` lists them.`
      : 'Nothing is waiting for review.',
    ...teams.map(teamLine),
  ].join('\n');
  return {
    topic: 'review',
    page: false,
    text,
    decisions: listed.map((each) => ({ run: each.run, text: decisionLine(each) })),
  };
}

/** One digest for the services that are reviewed daily, and one for the weekly ones. */
export function sweepDigests(supervisor: Supervisor, report: Report): Sweep {
  const { config, ledger } = supervisor;
  const cadenceOf = ({ service }: Review) => cadenceAt(standingOf(ledger, service).rung, config.trust);
  const send = () =>
    ledger.write((draft) => {
      for (const cadence of new Set(reviewsOf(supervisor).map(cadenceOf))) {
        const sentAt = vigilOf(draft).digests[cadence];
        const reviews = reviewsOf(supervisor)
          .filter((review) => cadenceOf(review) === cadence)
          .map((review) => ({
            ...review,
            // What is only reported is reported once.
            decisions: review.decisions.filter(({ isOwed, dispute, at }) => isOwed || dispute || at > (sentAt ?? 0)),
          }));
        const oldest = Math.min(...reviews.flatMap(({ decisions }) => decisions[0]?.at ?? []));
        if (oldest > draft.now || !isDigestDue(cadence, Math.max(sentAt ?? 0, oldest), config.trust, draft.now))
          continue;
        const notice = digestOf(reviewView(supervisor, reviews));
        draft.add({ type: 'digest.sent', cadence }, { type: 'message.queued', notice });
      }
    });
  return new Sweep('the review digest', Math.min(60_000, config.trust.review.every ?? 60_000), send, report);
}
