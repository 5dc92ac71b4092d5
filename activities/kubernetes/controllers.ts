// What Argo CD and Flux say of the revision that they have applied.
import type { Cluster, Resource } from './cluster.ts';

export interface Applied {
  revisions: string[];
  /** Healthy, and not merely compared or attempted. */
  isHealthy: boolean;
  /** The revisions whose sync has failed for good. */
  failed: string[];
  says: string;
}

export interface Controller {
  /** Asks it to look at git now rather than at its next poll. */
  refresh(signal: AbortSignal): Promise<void>;
  applied(signal: AbortSignal): Promise<Applied>;
}

type Revisions = { revision?: string; revisions?: string[] };
const revisionsIn = ({ revision, revisions = [] }: Revisions = {}) => (revision ? [revision] : revisions);

const annotating =
  (cluster: Cluster, resource: Resource, name: string, annotations: () => object) => (signal: AbortSignal) =>
    cluster.patch(resource, name, 'merge', { metadata: { annotations: annotations() } }, signal);

export function argoCd(cluster: Cluster, name: string): Controller {
  const resource: Resource = ['apis/argoproj.io/v1alpha1', 'applications'];
  type Status = {
    sync?: Revisions & { status?: string };
    health?: { status?: string };
    operationState?: { phase?: string; message?: string; syncResult?: Revisions };
  };
  return {
    refresh: annotating(cluster, resource, name, () => ({ 'argocd.argoproj.io/refresh': 'normal' })),
    async applied(signal) {
      const {
        sync,
        health,
        operationState: operation,
      } = (await cluster.get<{ status?: Status }>(resource, name, signal)).status ?? {};
      const hasFailed = ['Failed', 'Error'].includes(operation?.phase ?? '');
      return {
        revisions: sync?.status === 'Synced' ? revisionsIn(sync) : [],
        isHealthy: health?.status === 'Healthy',
        failed: hasFailed ? revisionsIn(operation?.syncResult) : [],
        says: `Argo CD says ${sync?.status ?? 'nothing'} and ${health?.status ?? 'nothing'}${hasFailed ? `: ${operation?.message}` : ''}`,
      };
    },
  };
}

export function flux(cluster: Cluster, name: string): Controller {
  const resource: Resource = ['apis/kustomize.toolkit.fluxcd.io/v1', 'kustomizations'];
  type Condition = { type: string; status: string; reason?: string; message?: string };
  type Kustomization = {
    spec?: { sourceRef?: { name: string; namespace?: string } };
    status?: { lastAppliedRevision?: string; lastAttemptedRevision?: string; conditions?: Condition[] };
  };
  const commitIn = (revision = '') => /[0-9a-f]{40}$/.exec(revision)?.slice(0, 1) ?? [];
  const now = () => ({ 'reconcile.fluxcd.io/requestedAt': new Date().toISOString() });
  return {
    async refresh(signal) {
      // It is the source that fetches. The Kustomization follows by itself.
      const source = (await cluster.get<Kustomization>(resource, name, signal)).spec?.sourceRef;
      if (source)
        await annotating(
          cluster.in(source.namespace ?? cluster.namespace),
          ['apis/source.toolkit.fluxcd.io/v1', 'gitrepositories'],
          source.name,
          now,
        )(signal);
    },
    async applied(signal) {
      const { lastAppliedRevision, lastAttemptedRevision, conditions } =
        (await cluster.get<Kustomization>(resource, name, signal)).status ?? {};
      const ready = conditions?.find(({ type }) => type === 'Ready');
      return {
        revisions: commitIn(lastAppliedRevision),
        isHealthy: ready?.status === 'True',
        failed:
          ready?.status === 'False' && ['BuildFailed', 'HealthCheckFailed'].includes(ready.reason ?? '')
            ? commitIn(lastAttemptedRevision)
            : [],
        says: `Flux says ${ready?.reason ?? 'nothing'}${ready?.message ? `: ${ready.message}` : ''}`,
      };
    },
  };
}
