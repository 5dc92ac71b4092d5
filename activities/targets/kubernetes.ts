import { imageFor } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { messageOf } from '../../domain/errors.ts';
import { type Router, Traffic } from '../kubernetes/traffic.ts';
import type { Workload } from '../kubernetes/workload.ts';
import type { Attempt, Target } from './target.ts';

/** A cluster that refuses, or cannot be reached, is something to report. */
export const attempting = (work: Promise<Attempt>, { signal }: ActionContext): Promise<Attempt> =>
  work.catch((error) => {
    signal.throwIfAborted();
    return { ok: false, timedOut: false, says: `failed: ${messageOf(error)}` };
  });

export function kubernetesTarget(
  workload: Workload,
  imageTemplate: string,
  timeoutMs: number,
  router?: Router,
): Target {
  const traffic = new Traffic(workload, router, timeoutMs);
  const rollOut = async (image: string, context: ActionContext) => {
    // From here the rollout goes on without Belay, so after a crash it is followed and not taken for done.
    await context.remember(image);
    await workload.setImage(image, context.signal);
    return workload.rolledOut(image, timeoutMs, context);
  };
  const deploy = (sha: string, context: ActionContext) =>
    attempting(rollOut(imageFor(imageTemplate, sha), context), context);
  return {
    version: (_, { signal }) => workload.version(signal),
    check: (signal) => traffic.check(signal),
    deploy,
    rollback: deploy,
    shift: (sha, weight, context) =>
      attempting(
        weight > 0 ? traffic.give(imageFor(imageTemplate, sha), weight, context) : traffic.withdraw(context),
        context,
      ),
  };
}
