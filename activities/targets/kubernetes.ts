import { imageFor } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { type Router, Traffic } from '../kubernetes/traffic.ts';
import type { Workload } from '../kubernetes/workload.ts';
import { attempting, type Target } from './target.ts';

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
