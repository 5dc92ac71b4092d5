import { FAINT, strengthOf } from '../../domain/fleet.ts';
import type { Run } from '../../domain/run.ts';
import { isOrphan, openApproval } from '../../domain/state.ts';
import { isSpotCheck } from '../../policies/review.ts';
import { close } from '../gate/checks.ts';
import type { Terms } from '../gate/kind.ts';
import { budgetSpent } from '../gate/limits.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Report, Sweep } from './sweep.ts';

const EVERY_MS = 500;

/** Ends what has outlived its time or its parent: runs, questions and shared findings. */
export function sweepLapses(ledger: Ledger, terms: Terms, report: Report): Sweep {
  const lapse = (draft: Draft) => {
    for (const run of ledger.all('run')) if (!run.closing) closeIfOverdue(terms, draft, run);
    const faded = ledger.all('finding').filter((each) => strengthOf(each, draft.now) < FAINT / 10);
    for (const { about, scope, subject } of faded) draft.add({ type: 'finding.withdrawn', about, scope, subject });
  };
  const sweep = new Sweep('watching deadlines', EVERY_MS, () => ledger.write(lapse), report);
  ledger.on('written', (entries) => entries.some(({ event }) => event.type === 'run.closing') && sweep.kick());
  return sweep;
}

function closeIfOverdue(terms: Terms, draft: Draft, run: Run): void {
  const approval = openApproval(run);
  const overtime = run.clockAt !== undefined && budgetSpent(terms, draft, run, draft.now, {});
  const isExpired = approval && draft.now >= approval.expiresAt;
  if (isOrphan(draft, run)) close(draft, run, 'halted', `${run.parent} was stopped`);
  else if (isExpired && isSpotCheck(approval)) draft.add({ type: 'approval.lapsed', run: run.id, id: approval.id });
  else if (isExpired) close(draft, run, 'escalated', `nobody answered ${approval.id} in time`);
  else if (overtime) close(draft, run, 'stopped', overtime);
}
