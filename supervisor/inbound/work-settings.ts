// A coding run's settings: the request's, over belay.yaml's, over what the repository gives away.
import { quote } from '../../activities/process/launch.ts';
import type { Job } from '../../domain/board.ts';
import { Method } from '../../domain/config-coding.ts';
import { InputError } from '../../domain/errors.ts';
import { clip } from '../../domain/text.ts';
import type { WorkRequest } from '../../domain/work-request.ts';
import type { Supervisor } from '../supervisor.ts';

export function jobOf(
  { coding, config }: Supervisor,
  { backlog, from, guess, sources, model, unconfined, ...request }: WorkRequest,
  place: Pick<Job, 'origin' | 'branch'>,
  installed: string | undefined,
): Job {
  const { autonomy: _, models: __, budget: ___, deadlines: ____, ...configured } = coding;
  const { data, error } = Method.safeParse(request.method);
  if (!data) throw new InputError(`${error.issues[0]?.path.join('.')} ${error.issues[0]?.message}`);
  const given = Object.entries(data).filter(([key]) => request.method[key] !== undefined);
  const method: Method = { ...configured, ...Object.fromEntries(given) };
  const ci = 'service' in from ? config.services.get(from.service)?.ci : undefined;
  const fallback = ci && 'run' in ci ? { ...ci, cwd: ci.cwd } : { ...guess, cwd: undefined };
  const inPlace = (line?: string) => (line && fallback.cwd ? `cd ${quote(fallback.cwd)} && ${line}` : line);
  const checked = method.check ? {} : { check: inPlace(fallback.run), setup: method.setup ?? inPlace(fallback.setup) };
  const { agent = installed, check, ...rest } = { ...method, ...checked };
  if (!check) throw new InputError('Belay needs a command that says whether the work is good. Give it as --check.');
  if (!agent)
    throw new InputError('None of claude, codex and pi is on PATH. Install one, or give a command as --agent.');
  const { spec, tasks } = backlog;
  if (tasks.length === 0 && !spec.trim()) throw new InputError('There is no task, and no spec to plan from.');
  const judge = method.judge ?? tasks.length === 0;
  return { ...rest, ...place, agent, check, judge, spec, title: clip(backlog.title, 200), sources, model, unconfined };
}
