// Names that both processes must agree on. Kept apart from the schemas so that the workflow bundle stays small.
export const WORKFLOW = 'run';
export const WAKE_SIGNAL = 'wake';
/** The action by which an agent ends its run. What the run achieved is for the supervisor to say. */
export const DONE = 'done';

export const agentQueue = (name: string): string => `belay-${name}-agent`;
export const gateQueueFor = (agentQueueName: string): string => agentQueueName.replace(/-agent$/, '-gate');
