import { Hono } from 'hono';
import { EvalOptions, type EvalReport } from '../../domain/evals.ts';
import type { Supervisor } from '../supervisor.ts';
import { acting, body, type SignedIn } from './requests.ts';

export type Evaluator = (options?: EvalOptions) => Promise<EvalReport>;

export const evalRoutes = (_: Supervisor, evaluate: Evaluator) =>
  new Hono<SignedIn>().post('/evals', async (c) => {
    acting(c, 'operate');
    return c.json(await evaluate(await body(c, EvalOptions.prefault({}))));
  });
