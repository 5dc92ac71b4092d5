import { Hono } from 'hono';
import type { EvalReport } from '../../domain/evals.ts';
import type { Supervisor } from '../supervisor.ts';
import { acting, type SignedIn } from './requests.ts';

export type Evaluator = () => Promise<EvalReport>;

export const evalRoutes = (_: Supervisor, evaluate: Evaluator) =>
  new Hono<SignedIn>().post('/evals', async (c) => acting(c, 'operate') && c.json(await evaluate()));
