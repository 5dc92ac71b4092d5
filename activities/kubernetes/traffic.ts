// A canary is a second Deployment. It gets traffic by Gateway API weights, or else by its share of the pods.
import type { V1Service } from '@kubernetes/client-node';
import type { ActionContext } from '../../domain/context.ts';
import { lookUntil } from '../../domain/waiting.ts';
import type { Attempt } from '../targets/target.ts';
import { DEPLOYMENTS, type Resource, SERVICES } from './cluster.ts';
import type { Workload, WorkloadObject } from './workload.ts';

const ROUTES: Resource = ['apis/gateway.networking.k8s.io/v1', 'httproutes'];
const TRACK_LABEL = 'belay.dev/track';
const STABLE_REPLICAS = 'belay.dev/stable-replicas';
const CAPACITY_MS = 120_000;

type Backend = { name: string; weight?: number };
type Route = { metadata: { resourceVersion: string }; spec: { rules: { backendRefs?: Backend[] }[] } };
export type Router = { route: string; service: string };

export class Traffic {
  constructor(
    private readonly stable: Workload,
    private readonly router: Router | undefined,
    private readonly timeoutMs: number,
  ) {}

  async check(signal: AbortSignal): Promise<void> {
    if (!this.router) return;
    await this.stable.cluster.get(ROUTES, this.router.route, signal);
    await this.stable.cluster.get(SERVICES, this.router.service, signal);
  }

  async give(image: string, weight: number, context: ActionContext): Promise<Attempt> {
    const { signal } = context;
    const { cluster, canary } = this.stable;
    const original = await this.stable.read(signal);
    const existing = await this.ownCanary(signal);
    const full = Number(existing?.metadata?.annotations?.[STABLE_REPLICAS] ?? original.spec?.replicas ?? 1);
    const replicas = Math.max(
      1,
      this.router ? Math.ceil((full * weight) / 100) : Math.round((full * weight) / (100 - weight)),
    );
    // Traffic leaves before pods do, and arrives after they have.
    const isShrinking = replicas < (existing?.spec?.replicas ?? 0);
    if (isShrinking) await this.setWeight(weight, signal);
    if (existing) {
      await canary.setImage(image, signal);
      await cluster.patch(DEPLOYMENTS, canary.name, 'merge', { spec: { replicas } }, signal);
    } else {
      await cluster.create(DEPLOYMENTS, this.copyOf(original, image, replicas), signal);
    }
    await this.ensureService(original, signal);
    const attempt = await canary.rolledOut(image, this.timeoutMs, context);
    if (attempt.ok && !isShrinking) await this.setWeight(weight, signal);
    return attempt;
  }

  async withdraw({ signal }: ActionContext): Promise<Attempt> {
    const { cluster, canary } = this.stable;
    const full = Number((await this.ownCanary(signal))?.metadata?.annotations?.[STABLE_REPLICAS] ?? 0);
    // An autoscaler may have shrunk the stable side while the canary carried part of the load.
    if (((await this.stable.read(signal)).spec?.replicas ?? 1) < full) {
      await cluster.patch(DEPLOYMENTS, this.stable.name, 'merge', { spec: { replicas: full } }, signal);
      await lookUntil(
        Math.min(CAPACITY_MS, this.timeoutMs),
        signal,
        () => this.stable.read(signal),
        ({ status }) => (status?.availableReplicas ?? 0) >= full,
      );
    }
    await this.setWeight(0, signal);
    await cluster.remove(DEPLOYMENTS, canary.name, signal);
    const service = this.router && (await cluster.find<V1Service>(SERVICES, `${this.router.service}-canary`, signal));
    if (service?.metadata?.labels?.[TRACK_LABEL]) await cluster.remove(SERVICES, service.metadata.name ?? '', signal);
    return { ok: true, timedOut: false, says: 'withdrawn' };
  }

  private async ownCanary(signal: AbortSignal): Promise<WorkloadObject | undefined> {
    const { cluster, canary } = this.stable;
    const found = await cluster.find<WorkloadObject>(DEPLOYMENTS, canary.name, signal);
    if (found && !found.metadata?.annotations?.[STABLE_REPLICAS])
      throw new Error(`the Deployment ${canary.name} is not Belay's. Rename it`);
    return found;
  }

  /** Behind a router the stable Service must not select the canary's pods, so their labels differ. */
  private relabel(labels: Record<string, string> = {}, { spec }: WorkloadObject): Record<string, string> {
    const renamed = Object.entries(labels).map(([key, value]) => [
      key,
      this.router && spec?.selector.matchLabels?.[key] ? `${value}-canary` : value,
    ]);
    return { ...Object.fromEntries(renamed), [TRACK_LABEL]: 'canary' };
  }

  private copyOf(original: WorkloadObject, image: string, replicas: number) {
    const { template, selector } = structuredClone(original.spec as NonNullable<WorkloadObject['spec']>);
    for (const container of [...(template.spec?.containers ?? []), ...(template.spec?.initContainers ?? [])]) {
      if (this.stable.isOurs(container)) container.image = image;
    }
    template.metadata = { ...template.metadata, labels: this.relabel(template.metadata?.labels, original) };
    const metadata = {
      name: this.stable.canary.name,
      labels: { [TRACK_LABEL]: 'canary' },
      annotations: { [STABLE_REPLICAS]: String(original.spec?.replicas ?? 1) },
    };
    return {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { replicas, template, selector: { matchLabels: this.relabel(selector.matchLabels, original) } },
    };
  }

  private async ensureService(original: WorkloadObject, signal: AbortSignal): Promise<void> {
    const { cluster } = this.stable;
    const name = `${this.router?.service}-canary`;
    if (!this.router || (await cluster.find(SERVICES, name, signal))) return;
    const { spec } = await cluster.get<V1Service>(SERVICES, this.router.service, signal);
    const ports = spec?.ports?.map(({ nodePort: _, ...port }) => port);
    const selector = this.relabel(original.spec?.selector.matchLabels, original);
    await cluster.create(
      SERVICES,
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name, labels: { [TRACK_LABEL]: 'canary' } },
        spec: { ports, selector },
      },
      signal,
    );
  }

  private async setWeight(weight: number, signal: AbortSignal): Promise<void> {
    if (!this.router) return;
    const { route: name, service } = this.router;
    const route = await this.stable.cluster.find<Route>(ROUTES, name, signal);
    if (!route && weight > 0) throw new Error(`there is no HTTPRoute ${name}. Correct \`route\` in belay.yaml`);
    if (!route) return;
    const { metadata, spec } = route;
    const ours = spec.rules.filter(({ backendRefs }) => backendRefs?.some((backend) => backend.name === service));
    if (ours.length === 0 && weight > 0)
      throw new Error(`the HTTPRoute ${name} sends nothing to the Service ${service}`);
    for (const rule of ours) {
      const backends = rule.backendRefs ?? [];
      const others = backends.filter((backend) => backend.name !== service && backend.name !== `${service}-canary`);
      if (others.length > 0 && weight > 0)
        throw new Error(`the HTTPRoute ${name} splits traffic already, between ${service} and ${others[0]?.name}`);
      const stable = backends.find((backend) => backend.name === service) as Backend;
      if (others.length > 0) continue;
      rule.backendRefs =
        weight === 0
          ? [{ ...stable, weight: 1 }]
          : [
              { ...stable, weight: 100 - weight },
              { ...stable, name: `${service}-canary`, weight },
            ];
    }
    // Lists are replaced whole, so the version guards against losing someone else's edit.
    await this.stable.cluster.patch(
      ROUTES,
      name,
      'merge',
      { metadata: { resourceVersion: metadata.resourceVersion }, spec: { rules: spec.rules } },
      signal,
    );
  }
}
