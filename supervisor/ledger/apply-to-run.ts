import type { RunEvent } from '../../domain/events.ts';
import type { Approval, Cost, Run, Spend } from '../../domain/run.ts';
import { actionKey, NO_SPEND } from '../../domain/state.ts';

/** The run after one more of its events. */
export function applyToRun(before: Run | undefined, event: RunEvent, at: number): Run {
  if (event.type === 'run.admitted') {
    const { type: _, run: id, ...admission } = event;
    const empty = { actions: [], approvals: [], plan: [], claimedStep: -1, spent: NO_SPEND, closings: 0 };
    return { ...admission, ...empty, id, admittedAt: at, generation: 1 };
  }
  if (!before) throw new Error(`The ledger has ${event.type} for ${event.run}, which it never admitted.`);
  if (event.type === 'run.resumed') {
    // The time that the supervisor was away, or the run halted, is not the run's to pay for.
    const reopened = event.by === undefined ? {} : { closing: undefined, ended: undefined };
    const clockAt = before.clockAt === undefined ? undefined : at;
    return { ...before, ...reopened, clockAt, generation: before.generation + 1, claimedStep: -1 };
  }
  const elapsed = Math.max(0, at - (before.clockAt ?? at));
  const run = { ...before, spent: add(before.spent, { time: elapsed }), clockAt: before.clockAt && at };
  return { ...run, ...changes(run, event, at) };
}

function changes(run: Run, event: RunEvent, at: number): Partial<Run> {
  switch (event.type) {
    case 'run.queued':
      return {
        waiting: { for: event.for, why: event.why, action: event.action },
        clockAt: undefined,
        approvals: withdrawOpen(run.approvals),
      };
    case 'run.charged':
      return { spent: add(run.spent, event.cost) };
    case 'run.glass-broken':
      return { glassBroken: true };
    case 'run.closing': {
      const { type: _, run: __, ...closing } = event;
      const approvals = withdrawOpen(run.approvals).map((approval) => ({ ...approval, covers: [] }));
      return {
        closing,
        approvals,
        closings: run.closings + 1,
        waiting: undefined,
        clockAt: undefined,
        ended: undefined,
      };
    }
    case 'run.ended':
      return { ended: { status: event.status, reason: event.reason, at } };
    case 'agent.claimed':
      return {
        claimedStep: event.step,
        plan: event.claims.findLast((claim) => claim.phase === 'plan')?.steps ?? run.plan,
      };
    case 'action.started':
    case 'action.refused':
      return attempted(run, event, at);
    case 'action.recovering':
      return { actions: run.actions.map((a) => (a.id === event.id ? { ...a, recoveries: a.recoveries + 1 } : a)) };
    case 'action.noted':
      return { actions: run.actions.map((a) => (a.id === event.id ? { ...a, note: event.note } : a)) };
    case 'action.finished': {
      const { finding } = event;
      const reserved = run.actions.find(({ id }) => id === event.id)?.reserved;
      return {
        actions: run.actions.map((record) => (record.id === event.id ? { ...record, finding } : record)),
        spent: finding.cost ? add(add(run.spent, finding.cost), negated(reserved)) : run.spent,
      };
    }
    case 'approval.requested': {
      const { type: _, run: __, ...request } = event;
      return {
        approvals: [...withdrawOpen(run.approvals), { ...request, status: 'open', by: [], askedAt: at }],
        waiting: { for: 'approval', why: `needs approval to ${request.covers[0]?.title}` },
        clockAt: undefined,
      };
    }
    case 'approval.signed':
    case 'approval.decided': {
      const status = event.type === 'approval.signed' ? 'open' : event.approved ? 'approved' : 'rejected';
      const answered = (approval: Approval): Approval => ({
        ...approval,
        status,
        comment: event.comment,
        by: [...(status === 'rejected' ? [] : approval.by), event.by],
        covers: event.onlyFirst ? approval.covers.slice(0, 1) : approval.covers,
      });
      const approvals = run.approvals.map((each) => (each.id === event.id ? answered(each) : each));
      const changed = { approvals, stamped: run.stamped || event.stamped };
      return status === 'open' ? changed : { ...changed, waiting: undefined, clockAt: at };
    }
    case 'approval.lapsed':
      return { approvals: withdrawOpen(run.approvals), waiting: undefined, clockAt: at };
    default:
      return {};
  }
}

function attempted(
  run: Run,
  event: RunEvent & { type: 'action.started' | 'action.refused' },
  at: number,
): Partial<Run> {
  const { id, step, action } = event;
  const started = event.type === 'action.started' ? event : undefined;
  const finding = event.type === 'action.refused' ? { ok: false, result: 'refused', summary: event.why } : undefined;
  const actions = [
    ...run.actions,
    {
      id,
      step,
      action,
      effect: started?.effect,
      reserved: started?.reserved,
      approval: started?.permit?.approval?.id,
      recoveries: 0,
      finding,
    },
  ];
  // The supervisor's own actions make the world safe, and need no budget. Only a screening has a cost.
  if (step === undefined) return { actions, spent: add(run.spent, { ...started?.reserved }) };

  const usedUp = (approval: Approval): Approval => {
    const index = approval.covers.findIndex((cover) => actionKey(cover.action) === actionKey(action));
    return approval.id === started?.permit?.approval?.id
      ? { ...approval, covers: approval.covers.toSpliced(index, 1) }
      : approval;
  };
  const setsLevel = started?.effect === 'change' || !run.actions.some(({ effect }) => effect === 'change');
  return {
    actions,
    level: (setsLevel && started?.permit?.level) || run.level,
    approvals: withdrawOpen(run.approvals).map(usedUp),
    spent: add(run.spent, { actions: 1, ...started?.reserved }),
    waiting: undefined,
    clockAt: at,
  };
}

const withdrawOpen = (approvals: Approval[]): Approval[] =>
  approvals.map((approval) => (approval.status === 'open' ? { ...approval, status: 'withdrawn' } : approval));

const negated = (cost?: Cost): Partial<Spend> => (cost ? { tokens: -cost.tokens, usd: -cost.usd } : {});

export const add = (spend: Spend, more: Partial<Spend>, times = 1): Spend => ({
  actions: spend.actions + times * (more.actions ?? 0),
  time: spend.time + times * (more.time ?? 0),
  tokens: spend.tokens + times * (more.tokens ?? 0),
  usd: spend.usd + times * (more.usd ?? 0),
});
