import { condition, defineSignal, proxyActivities, setHandler, startChild, workflowInfo } from '@temporalio/workflow';
import { gateQueueFor, WAKE_SIGNAL } from '../domain/names.ts';
import type { GateActivities, Proposal, Reply, Stop, Update } from '../domain/protocol.ts';

/** In case a wake-up is lost. */
const ASK_AGAIN_AFTER = '10 minutes';

/** The agent's only way to reach anything. */
export function connectToGate() {
  const gate = proxyActivities<GateActivities>({
    taskQueue: gateQueueFor(workflowInfo().taskQueue),
    // The supervisor owns every deadline. Retries are unlimited because a retry only joins or rereads its action.
    startToCloseTimeout: '30 days',
    heartbeatTimeout: '10 seconds',
    retry: { initialInterval: '200 ms', maximumInterval: '5 seconds' },
  });
  let woken = false;
  setHandler(defineSignal(WAKE_SIGNAL), () => {
    woken = true;
  });

  const started = new Set<string>();
  async function startingChildren<Answer extends Update | Stop>(answer: Answer): Promise<Answer> {
    const { workflowType, taskTimeoutMs: workflowTaskTimeout } = workflowInfo();
    const fresh = ((answer as Update).children ?? []).filter((id) => !started.has(id));
    for (const id of fresh) started.add(id);
    // The supervisor ends them, and may have started one already.
    const start = (workflowId: string) =>
      startChild(workflowType, { workflowId, workflowTaskTimeout, parentClosePolicy: 'ABANDON' });
    await Promise.allSettled(fresh.map(start));
    return answer;
  }

  return {
    brief: async () => startingChildren(await gate.brief()),
    async act(proposal: Proposal): Promise<Exclude<Reply, { is: 'wait' }>> {
      for (;;) {
        woken = false;
        const reply = await gate.propose(proposal);
        if (reply.is !== 'wait') return startingChildren(reply);
        await condition(() => woken, reply.ms ?? ASK_AGAIN_AFTER);
      }
    },
  };
}
