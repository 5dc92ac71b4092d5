import type { ServiceConfig } from '../../domain/config.ts';
import type { Admission, Run } from '../../domain/run.ts';
import { haltOver } from '../../domain/state.ts';
import { short } from '../../domain/text.ts';
import { type RunView, runView } from '../../domain/views.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';

/** Promise 8: one service and commit make one run, however often announced. Only a retry makes another. */
export async function admit(ledger: Ledger, draft: Draft, admission: Admission): Promise<RunView> {
  const { service, sha, trigger } = admission;
  const [last] = (await ledger.history.runs({ service, sha })).filter((run) => run.trigger !== 'rollback');
  if (last && trigger !== 'rollback' && (trigger !== 'retry' || !last.endedAt)) return last;

  const stem = `${service}-${trigger === 'rollback' ? 'rollback-' : ''}${short(sha).replace(/\W/g, '').slice(0, 7)}`;
  const id = await unusedId(ledger, draft, stem);
  draft.add({ type: 'run.admitted', run: id, ...admission });
  const halt = trigger === 'rollback' ? undefined : haltOver(draft, service);
  if (halt) draft.add({ type: 'run.queued', run: id, for: 'halt', why: `${service} is ${halt.reason}` });
  return runView(draft.get('run', id) as Run);
}

export async function unusedId(ledger: Ledger, draft: Draft, stem: string): Promise<string> {
  let id = stem;
  for (let n = 2; draft.get('run', id) || (await ledger.history.runs({ id })).length > 0; n++) id = `${stem}-${n}`;
  return id;
}

export const kindFor = ({ mode }: ServiceConfig): string => (mode === 'observe' ? 'observe' : 'release');

/** Runs of one commit in several services belong together. */
export const mergeOf = (sha: string, commits: string[]): string | undefined =>
  commits.indexOf(sha) === commits.lastIndexOf(sha) ? undefined : `merge-${short(sha)}`;
