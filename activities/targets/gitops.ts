import { imageFor } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { messageOf } from '../../domain/errors.ts';
import { formatDuration, short } from '../../domain/text.ts';
import { lookUntil } from '../../domain/waiting.ts';
import type { Forge } from '../forges/forge.ts';
import type { Source } from '../git/source.ts';
import { isFinal } from '../http.ts';
import type { Controller } from '../kubernetes/controllers.ts';
import type { Workload } from '../kubernetes/workload.ts';
import type { Manifest } from '../manifest/manifest.ts';
import { type Attempt, attempting, type Target } from './target.ts';

export interface GitOps {
  manifest: Manifest;
  /** The branch that the manifest lives on. */
  source: Source;
  /** Given if the manifest goes by pull request. */
  forge?: Forge;
  controller: Controller;
  workload: Workload;
  image: string;
  timeoutMs: number;
}

const PROPOSED = 'branch ';

/** Here the commit is the deploy. Argo CD or Flux does the rest, and Belay only looks at the cluster. */
export function gitOpsTarget({ manifest, source, forge, controller, workload, image, timeoutMs }: GitOps): Target {
  const timedOut = (why: string): Attempt => ({
    ok: false,
    timedOut: true,
    says: `timed out after ${formatDuration(timeoutMs)}: ${why}`,
  });

  /** An attempt, if it was not merged. */
  async function byPullRequest(forge: Forge, sha: string, context: ActionContext): Promise<Attempt | undefined> {
    const { signal, id, run } = context;
    const head = `belay/${id}`;
    await context.remember(PROPOSED + head);
    if (!(await manifest.update(sha, context, head))) return undefined;
    const url = await forge.openPullRequest(
      { head, title: manifest.titleFor(sha), body: `Merging this deploys \`${short(sha)}\` (${run}).` },
      signal,
    );
    context.log(`opened ${url}\n`);
    const look = async () => {
      const isOpen = (await forge.openPullRequestFrom(head, signal)) !== undefined;
      return { isOpen, isMerged: !isOpen && (await manifest.namesNow(sha, signal)) };
    };
    const { isOpen, isMerged } = await lookUntil(timeoutMs, signal, look, (seen) => !seen.isOpen);
    if (isMerged) return undefined;
    return isOpen
      ? timedOut(`nobody merged ${url}`)
      : { ok: false, timedOut: false, says: `was not merged: ${url} was closed` };
  }

  async function synced(sha: string, context: ActionContext): Promise<Attempt> {
    const { signal } = context;
    const [commit] = await source.log(
      { to: await source.fetch(signal), path: manifest.path, mainLine: true, most: 1 },
      signal,
    );
    // A controller may skip straight to a later commit.
    const hasOurs = async (revisions: string[]) => {
      for (const revision of revisions) {
        if (!(await source.resolve(revision, signal))) await source.fetch(signal);
        if (await source.isAncestor(commit?.sha ?? '', revision, signal)) return true;
      }
      return false;
    };
    await controller
      .refresh(signal)
      .catch((error) => context.log(`could not ask for a refresh: ${messageOf(error)}\n`));
    const look = async () => {
      const { revisions, isHealthy, failed, says } = await controller.applied(signal);
      return { isApplied: await hasOurs(revisions), hasFailed: await hasOurs(failed), isHealthy, says };
    };
    const patientLook = () =>
      look().catch((error) =>
        isFinal(error) || signal.aborted
          ? Promise.reject(error)
          : { isApplied: false, hasFailed: false, isHealthy: false, says: messageOf(error) },
      );

    const applied = await lookUntil(timeoutMs, signal, patientLook, (seen) => seen.isApplied || seen.hasFailed);
    if (!applied.isApplied)
      return applied.hasFailed
        ? { ok: false, timedOut: false, says: `failed: ${applied.says}` }
        : timedOut(applied.says);
    // Applied and healthy says nothing of the image if the edited file is one that the app does not use.
    const wanted = imageFor(image, sha);
    const rollout = await workload.rolledOut(wanted, timeoutMs, context, HELM_LAG_MS);
    if (!rollout.ok) return rollout;
    const healthy = await lookUntil(timeoutMs, signal, patientLook, (seen) => seen.isHealthy);
    return healthy.isHealthy ? rollout : timedOut(healthy.says);
  }

  async function deploy(sha: string, context: ActionContext): Promise<Attempt> {
    const proposed = forge && byPullRequest(forge, sha, context);
    // After an error the pull request may still be open, so it is treated as work that must be cancelled.
    const unmerged = await proposed?.catch((error) =>
      context.signal.aborted
        ? Promise.reject(error)
        : { ok: false, timedOut: true, says: `failed: ${messageOf(error)}` },
    );
    if (unmerged) return unmerged;
    await context.remember('committed');
    if (!forge) await manifest.update(sha, context);
    return synced(sha, context);
  }

  return {
    version: (_, { signal }) => workload.version(signal),
    check: (signal) => controller.applied(signal),
    deploy: (sha, context) => attempting(deploy(sha, context), context),
    // Always by push: going back must not wait for a reviewer who is asleep.
    rollback: (sha, context) =>
      attempting(
        manifest.restore({ to: sha }, context).then(() => synced(sha, context)),
        context,
      ),
    async cancel(sha, { note, signal }) {
      const open = note?.startsWith(PROPOSED)
        ? await forge?.openPullRequestFrom(note.slice(PROPOSED.length), signal)
        : undefined;
      if (open) await forge?.closePullRequest(open, signal);
      const isInGit = await manifest.namesNow(sha, signal);
      return {
        ok: !isInGit,
        timedOut: false,
        says: isInGit ? 'cannot stop the controller from applying what is in git' : 'left nothing pending',
      };
    },
  };
}

/** Flux counts a HelmRelease as applied before Helm has changed the workload. */
const HELM_LAG_MS = 60_000;
