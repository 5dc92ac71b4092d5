// Fix forward: a release that was rolled back starts a coding run, with the evidence of what went wrong.
import { InputError } from '../../domain/errors.ts';
import type { Run } from '../../domain/run.ts';
import { CODING } from '../../domain/standing.ts';
import { haltOver } from '../../domain/state.ts';
import { clip, short } from '../../domain/text.ts';
import { WorkRequest } from '../../domain/work-request.ts';
import type { RunNews } from '../outbound/follow.ts';
import type { Supervisor } from '../supervisor.ts';
import { startWork } from './work.ts';

const MOST_PER_PART = 4000;

export const startRepairs =
  (supervisor: Supervisor) =>
  async ({ run, fresh, once, signal }: RunNews): Promise<void> => {
    const { config, ledger } = supervisor;
    const { repair } = config.services.get(run.service) ?? {};
    if (!repair || run.ended?.status !== 'rolled-back' || !fresh.some(({ event }) => event.type === 'run.ended'))
      return;
    // Left for later, since the follower tries again.
    if (haltOver(ledger, CODING)) throw new Error(`the repair of ${run.id} waits until coding is resumed`);

    await once('repair', async () => {
      const title = `Repair ${run.service} after ${short(run.sha)} was rolled back`;
      const task = {
        id: `repair-${short(run.sha)}`,
        title,
        text: await evidenceOf(supervisor, run, signal),
        dependsOn: [],
      };
      const request = WorkRequest.parse({
        backlog: { title, spec: '', tasks: [task] },
        from: { service: run.service },
        branch: `repair-${run.service}-${short(run.sha)}`.replace(/-+/g, '-'),
        method: { ...repair, judge: false },
        join: true,
      });
      const text = await startWork(supervisor, request, { trigger: 'person', by: run.id }).then(
        (started) => `${started.run} is repairing ${run.service} on ${started.branch}`,
        (error) => (error instanceof InputError ? `no repair could start: ${error.message}` : Promise.reject(error)),
      );
      await ledger.append(
        { type: 'remark.made', run: run.id, text },
        { type: 'message.queued', notice: { topic: 'ended', page: false, text, service: run.service } },
      );
      return text;
    });
  };

async function evidenceOf({ worldOf }: Supervisor, run: Run, signal: AbortSignal): Promise<string> {
  const { source, logOf, redact } = worldOf(run.service);
  const failures = run.actions.filter(({ finding }) => finding && !finding.ok);
  const good = Object.values(run.restoreTo ?? {})[0] ?? rollbackTargetOf(run) ?? `${run.sha}^`;
  const log = (await Promise.all(failures.map(({ id }) => logOf?.(id)))).join('');
  const parts = {
    'Why it was rolled back': clip(run.ended?.reason ?? '', MOST_PER_PART),
    'What failed': clip(failures.map(({ finding }) => finding?.summary).join('\n'), MOST_PER_PART),
    'The end of its output': log.slice(-MOST_PER_PART),
    'The change': clip(redact(await source.diff({ from: good, to: run.sha }, signal).catch(() => '')), 6000),
  };
  const ask = `The release of ${run.sha} ("${run.title}") was rolled back, and the branch still holds it. Find the cause and fix it, keeping what the change was for. Add a test that would have caught it.`;
  return [ask, ...Object.entries(parts).flatMap(([label, text]) => (text ? `${label}:\n${text}` : []))].join('\n\n');
}

const rollbackTargetOf = ({ actions }: Run): string | undefined =>
  Object(actions.findLast(({ action, finding }) => action.name === 'inspect' && finding?.ok)?.finding?.detail)
    .rollbackTo;
