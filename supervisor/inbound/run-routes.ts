import { setImmediate } from 'node:timers/promises';
import { Hono } from 'hono';
import { z } from 'zod';
import type { Logs } from '../../activities/commands/logs.ts';
import { InputError } from '../../domain/errors.ts';
import type { LogTail } from '../../domain/run-detail.ts';
import { CODING, isCalled } from '../../domain/standing.ts';
import { openApproval } from '../../domain/state.ts';
import type { Supervisor } from '../supervisor.ts';
import { manifestDiffs } from './release-panels.ts';
import { runNamed } from './releases.ts';
import { hasFlag, parse, type SignedIn, whole, word } from './requests.ts';
import { detailedStory, story } from './run-story.ts';

const RUNS_AT_ONCE = 1000;
const TAIL = 100_000;

const RunsQuery = z.strictObject({
  service: word.optional(),
  before: word.optional(),
  limit: whole.min(1).max(100_000).default(100),
});

/** What can be read of runs. */
export function runRoutes(supervisor: Supervisor, logs: Logs) {
  const { ledger, glances } = supervisor;
  return new Hono<SignedIn>()
    .get('/runs', async (c) => {
      let { service, before, limit } = parse(RunsQuery, c.req.query());
      if (service && isCalled(CODING, service)) service = supervisor.climberNamed(service);
      const pages: string[] = [];
      // A page at a time, so that a long list delays no halt.
      for (; limit > 0; limit -= RUNS_AT_ONCE) {
        const runs = await ledger.history.runs({ service, before, limit: Math.min(limit, RUNS_AT_ONCE) });
        if (runs.length > 0) pages.push(JSON.stringify(runs).slice(1, -1));
        if (runs.length < RUNS_AT_ONCE) break;
        before = runs.at(-1)?.id;
        await setImmediate();
      }
      if (pages.length === 0 && service && !before) supervisor.climberNamed(service);
      return c.body(`[${pages.join()}]`, 200, { 'content-type': 'application/json' });
    })
    .get('/runs/:id', async (c) => {
      const id = c.req.param('id');
      const run = hasFlag(c, 'detail')
        ? await detailedStory(supervisor, id)
        : await story(supervisor, id, parse(whole.optional(), c.req.query('after')));
      const approval = openApproval(ledger.get('run', run.id) ?? { approvals: [] });
      for (const subject of hasFlag(c, 'peek') ? [] : [run.endedAt && run.id, approval?.id, approval?.joint]) {
        if (subject) glances.show(c.var.person, subject);
      }
      return c.json(run);
    })
    .get('/runs/:id/manifests', async (c) =>
      c.json(await manifestDiffs(supervisor, await runNamed(supervisor, c.req.param('id')), supervisor.stopping)),
    )
    .get('/runs/:id/log', async (c) => {
      const run = await runNamed(supervisor, c.req.param('id'));
      // Looked up, so that a request never becomes part of a file's name.
      const action = run.actions.find(({ id }) => id === c.req.query('action'));
      if (!action) throw new InputError(`${run.id} has no such action.`);
      const output = await logs.read(action.id);
      return c.json<LogTail>({ output: output.slice(-TAIL), isCut: output.length > TAIL });
    })
    .get('/runs/:id/logs', async (c) => {
      const { id } = await runNamed(supervisor, c.req.param('id'));
      const started = (await ledger.history.entries(id)).flatMap(({ event }) =>
        event.type === 'action.started' ? [event] : [],
      );
      const all = await Promise.all(
        started.map(async ({ id, title }) => ({ action: id, title, output: await logs.read(id) })),
      );
      return c.json(all.filter(({ output }) => output));
    });
}
