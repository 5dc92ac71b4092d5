// Names that both processes must agree on. Kept apart from the schemas so that the workflow bundle stays small.
export const WORKFLOW = 'run';
export const WAKE_SIGNAL = 'wake';
/** The action by which an agent ends its run. What the run achieved is for the supervisor to say. */
export const DONE = 'done';

export const agentQueue = (name: string): string => `belay-${name}-agent`;
export const gateQueueFor = (agentQueueName: string): string => agentQueueName.replace(/-agent$/, '-gate');

/** The actions that call a model. The last is the gate's own. */
export const MODEL_PLAN = 'model.plan';
export const MODEL_REFLECT = 'model.reflect';
export const MODEL_SCREEN = 'model.screen';
/** With less confidence than this, a person is asked. */
export const CONFIDENT = 0.5;
/** The action that requests the paths which a model has named. */
export const PROBE = 'probe';
