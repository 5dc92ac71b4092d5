// What a page that stays open needs, beyond what the CLI does.
import { Hono } from 'hono';
import { z } from 'zod';
import { haltView, type Summary } from '../../domain/views.ts';
import { openApprovals } from '../gate/joint-approvals.ts';
import { decisionsIn, reviewsOf } from '../ladder/review.ts';
import type { Supervisor } from '../supervisor.ts';
import { delivery } from './delivery.ts';
import { streamNews } from './news.ts';
import { body, parse, type SignedIn, whole, word } from './requests.ts';

const DeliveryQuery = z.strictObject({ days: whole.min(1).max(366).default(30) });

export function pageRoutes(supervisor: Supervisor, notice: () => string | undefined) {
  const { ledger, glances } = supervisor;

  function summary({ name, roles }: SignedIn['Variables']['person']): Summary {
    return {
      person: { name, roles },
      approvals: openApprovals(ledger).length,
      decisions: decisionsIn(reviewsOf(supervisor)),
      halts: ledger.all('halt').map(haltView),
      problems: [...supervisor.problems(), notice() ?? []].flat(),
    };
  }

  return new Hono<SignedIn>()
    .get('/events', (c) => streamNews(c, ledger))
    .get('/summary', (c) => c.json(summary(c.var.person)))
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
