import { condition, defineSignal, proxyActivities, setHandler, workflowInfo } from '@temporalio/workflow';
import { gateQueueFor, WAKE_SIGNAL } from '../domain/names.ts';
import type { GateActivities, Proposal, Reply } from '../domain/protocol.ts';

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

  return {
    brief: gate.brief,
    async act(proposal: Proposal): Promise<Exclude<Reply, { is: 'wait' }>> {
      for (;;) {
        woken = false;
        const reply = await gate.propose(proposal);
        if (reply.is !== 'wait') return reply;
        await condition(() => woken, reply.ms ?? ASK_AGAIN_AFTER);
      }
    },
  };
}
