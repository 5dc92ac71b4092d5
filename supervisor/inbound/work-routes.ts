import { Hono } from 'hono';
import { boardView } from '../../domain/board.ts';
import { InputError } from '../../domain/errors.ts';
import { NotEntitled } from '../../domain/people.ts';
import { WorkRequest } from '../../domain/work-request.ts';
import type { Supervisor } from '../supervisor.ts';
import { runNamed } from './releases.ts';
import { acting, body, type SignedIn } from './requests.ts';
import { startWork } from './work.ts';

/** Anything else chooses what runs on this machine, where the key is sent, or what may be spent. */
const isWithinConfig = ({ from, method, guess, model, budget, unconfined }: WorkRequest): boolean =>
  'service' in from &&
  !guess &&
  !model &&
  !budget &&
  !unconfined &&
  Object.keys(method).every((key) => key === 'judge');

export const workRoutes = (supervisor: Supervisor) =>
  new Hono<SignedIn>()
    .post('/work', async (c) => {
      const { name: by, isOwner } = acting(c, 'operate');
      const request = await body(c, WorkRequest);
      if (!isOwner && !isWithinConfig(request))
        throw new NotEntitled('Only the owner may depart from `coding` in belay.yaml. Give --service and no settings.');
      return c.json(await startWork(supervisor, request, { trigger: 'person', by }));
    })
    .get('/work/:run', async (c) => {
      const { id, board = '' } = await runNamed(supervisor, c.req.param('run'));
      const found = supervisor.ledger.get('board', board);
      if (!found) throw new InputError(`${id} is not a coding run.`);
      return c.json(boardView(found));
    });
