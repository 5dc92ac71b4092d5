import { Hono } from 'hono';
import { z } from 'zod';
import type { Mark } from '../../domain/events.ts';
import { vigilOf } from '../../domain/standing.ts';
import { markDecision, reviewView } from '../ladder/review.ts';
import type { Supervisor } from '../supervisor.ts';
import { trust } from './queries.ts';
import { acting, body, type SignedIn, word } from './requests.ts';

const Comment = z.strictObject({ comment: word.regex(/\S/).optional() });

export const trustRoutes = (supervisor: Supervisor) =>
  new Hono<SignedIn>()
    .get('/trust', (c) => c.json(trust(supervisor)))
    .get('/drills', (c) => c.json(vigilOf(supervisor.ledger).drills))
    .post('/drills', async (c) => c.json(await supervisor.drills.hold(acting(c, 'operate').name)))
    .get('/review', (c) => c.json(reviewView(supervisor)))
    .post('/review/:run/:mark{agree|disagree|resolve}', async (c) => {
      const request = { run: c.req.param('run'), mark: c.req.param('mark') as Mark, ...(await body(c, Comment)) };
      return c.json(await markDecision(supervisor, request, acting(c, 'approve')));
    });
