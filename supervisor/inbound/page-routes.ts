// What a page that stays open needs, beyond what the CLI does.
import { Hono } from 'hono';
import { z } from 'zod';
import type { Review } from '../../domain/standing.ts';
import { haltView, type ReviewView, type Summary } from '../../domain/views.ts';
import { openApprovals } from '../gate/joint-approvals.ts';
import { reviewView } from '../ladder/review.ts';
import type { Supervisor } from '../supervisor.ts';
import { delivery } from './delivery.ts';
import { streamNews } from './news.ts';
import { body, parse, type SignedIn, whole, word } from './requests.ts';

const DECISIONS_AT_ONCE = 100;
const DeliveryQuery = z.strictObject({ days: whole.min(1).max(366).default(30) });

export function pageRoutes(supervisor: Supervisor, notice: () => string | undefined) {
  const { ledger, glances } = supervisor;
  const reviews = () => ledger.all('review').filter(({ service }) => supervisor.climbers.includes(service));

  function summary({ name, roles }: SignedIn['Variables']['person']): Summary {
    return {
      person: { name, roles },
      approvals: openApprovals(ledger).length,
      decisions: reviews().reduce((sum, { decisions }) => sum + decisions.length, 0),
      halts: ledger.all('halt').map(haltView),
      problems: [...supervisor.problems(), notice() ?? []].flat(),
    };
  }

  /** The services that have waited longest, until there is a page of decisions. */
  function nextToReview(): ReviewView {
    const oldest = ({ decisions }: Review) => decisions[0]?.at ?? 0;
    let listed = 0;
    const fits = ({ decisions }: Review) => {
      listed += decisions.length;
      return listed - decisions.length < DECISIONS_AT_ONCE;
    };
    const longestWaiting = reviews().sort((a, b) => oldest(a) - oldest(b));
    return reviewView(supervisor, longestWaiting.filter(fits));
  }

  return new Hono<SignedIn>()
    .get('/events', (c) => streamNews(c, ledger))
    .get('/summary', (c) => c.json(summary(c.var.person)))
    .get('/review/next', (c) => c.json(nextToReview()))
    .get('/delivery', async (c) => c.json(await delivery(supervisor, parse(DeliveryQuery, c.req.query()).days)))
    .post('/opened', async (c) => {
      const { subject } = await body(c, z.strictObject({ subject: word }));
      // Evidence that does not exist yet cannot have been seen.
      const exists =
        openApprovals(ledger).some(({ id }) => id === subject) ||
        (await ledger.history.runs({ id: subject }))[0]?.endedAt;
      if (exists) glances.show(c.var.person, subject);
      return c.json({});
    });
}
