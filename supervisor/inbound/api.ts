import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import type { Logs } from '../../activities/commands/logs.ts';
import { InputError, messageOf } from '../../domain/errors.ts';
import { EvalOptions, type Evaluator } from '../../domain/evals.ts';
import { NotEntitled } from '../../domain/people.ts';
import { answerApproval } from '../gate/approvals.ts';
import { openApprovals } from '../gate/joint-approvals.ts';
import type { Supervisor } from '../supervisor.ts';
import { auditRoutes } from './audit-routes.ts';
import { adopt, rollback } from './baselines.ts';
import { pageRoutes } from './page-routes.ts';
import { preview } from './preview.ts';
import { status } from './queries.ts';
import { release, retry } from './releases.ts';
import { acting, body, hasFlag, parse, type SignedIn, word } from './requests.ts';
import { runRoutes } from './run-routes.ts';
import { existingScope } from './scopes.ts';
import { type Access, signInRoutes } from './sign-in.ts';
import { trustRoutes } from './trust-routes.ts';
import { workRoutes } from './work-routes.ts';

export interface ApiParts {
  supervisor: Supervisor;
  logs: Logs;
  access: Access;
  evaluate: Evaluator;
  /** Something that every caller should be told. */
  notice(): string | undefined;
  redact(text: string): string;
}

const ReleaseRequest = z.strictObject({ ref: word.regex(/^\P{Cc}+$/u).optional(), service: word.optional() });
const AnswerRequest = z.strictObject({ onlyFirst: z.boolean().optional(), comment: word.optional() });
const BaselineRequest = z.strictObject({ service: word, environment: word.optional(), to: ReleaseRequest.shape.ref });
const ScopeRequest = z.union([
  z.strictObject({ all: z.literal(true) }),
  z.strictObject({ service: word }),
  z.strictObject({ run: word }),
]);
const HaltRequest = z.strictObject({ scope: ScopeRequest, reason: word.optional(), restore: z.boolean().optional() });

export function createApi({ supervisor, logs, access, evaluate, notice, redact }: ApiParts) {
  const { ledger, halts, glances } = supervisor;
  const { tokens } = access;
  const api = new Hono<SignedIn>().basePath('/api');

  api.use((c, next) => {
    // A backlog is larger than anything else that is sent.
    const kibibytes = c.req.path === '/api/work' ? 2048 : 64;
    const onError = () => c.json({ error: `The request is larger than ${kibibytes} KiB.` }, 413);
    return bodyLimit({ maxSize: kibibytes * 1024, onError })(c, next);
  });
  api.onError((error, c) =>
    c.json(
      { error: redact(messageOf(error)) },
      error instanceof NotEntitled ? 403 : error instanceof InputError ? 400 : 500,
    ),
  );

  api.route('/', signInRoutes(access, ledger.installation));
  api.use((c, next) => {
    c.header('belay-notice', notice());
    return next();
  });

  api.get('/status', async (c) => c.json(await status(supervisor)));
  api.route('/', trustRoutes(supervisor));
  // A plan runs each environment's `version` command.
  api.get(
    '/plan',
    async (c) => acting(c, 'operate') && c.json(await preview(supervisor, parse(ReleaseRequest, c.req.query()))),
  );
  api.route('/', auditRoutes(ledger));
  // Each comes with its evidence, so it counts as opened, unless the caller says that it shows none.
  api.get('/approvals', (c) => {
    const approvals = openApprovals(ledger);
    if (!hasFlag(c, 'peek')) for (const { id } of approvals) glances.show(c.var.person, id);
    return c.json(approvals);
  });

  api.route('/', runRoutes(supervisor, logs));
  api.route('/', workRoutes(supervisor));
  api.route('/', pageRoutes(supervisor, notice));

  api.post('/releases', async (c) => {
    const by = acting(c, 'operate').name;
    return c.json(
      await release(supervisor, await body(c, ReleaseRequest.extend({ breakGlass: word.regex(/\S/).optional() })), by),
    );
  });
  api.post('/runs/:id/retry', async (c) =>
    c.json([await retry(supervisor, c.req.param('id'), acting(c, 'operate').name)]),
  );
  api.post('/approvals/:id/:answer{approve|reject}', async (c) => {
    const answer = {
      by: acting(c, 'approve'),
      approved: c.req.param('answer') === 'approve',
      ...(await body(c, AnswerRequest)),
    };
    const id = c.req.param('id');
    return c.json(await answerApproval(ledger, id, { ...answer, attention: glances.measure(answer.by, id) }));
  });
  api.post('/halt', async (c) => {
    const request = await body(c, HaltRequest);
    request.scope = await existingScope(supervisor, request.scope);
    // Anyone may stop things. Restoring changes them.
    return c.json(await halts.halt({ ...request, by: acting(c, request.restore ? 'operate' : 'view').name }));
  });
  api.post('/resume', async (c) => {
    const { scope } = await body(c, HaltRequest.pick({ scope: true }));
    return c.json(await halts.resume(await existingScope(supervisor, scope), acting(c, 'operate').name));
  });
  api.post('/rollback', async (c) =>
    c.json([await rollback(supervisor, await body(c, BaselineRequest), acting(c, 'operate').name)]),
  );
  api.post('/adopt', async (c) =>
    c.json(await adopt(supervisor, await body(c, BaselineRequest.omit({ to: true })), acting(c, 'operate').name)),
  );
  api.post(
    '/evals',
    async (c) => acting(c, 'operate') && c.json(await evaluate(await body(c, EvalOptions.prefault({})))),
  );

  api.get('/tokens', (c) => c.json(tokens.list(c.var.person)));
  api.post('/tokens', async (c) =>
    c.json(await tokens.issue((await body(c, z.strictObject({ person: word }))).person, c.var.person)),
  );
  api.post('/tokens/:id/revoke', async (c) => c.json(await tokens.revoke(c.req.param('id'), c.var.person)));
  return api;
}
