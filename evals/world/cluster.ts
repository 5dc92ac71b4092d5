import { HttpError } from '../../activities/http.ts';
import { Cluster, DEPLOYMENTS, type Resource } from '../../activities/kubernetes/cluster.ts';
import { Workload } from '../../activities/kubernetes/workload.ts';
import { kubernetesTarget } from '../../activities/targets/kubernetes.ts';
import type { Target } from '../../activities/targets/target.ts';
import { imageFor } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { parseImage } from '../../domain/image.ts';
import { patience } from '../pipeline.ts';
import type { Conduct } from '../scenario.ts';
import type { SimulatedEnvironment } from './environment.ts';
import type { Happening, SimulatedWorld } from './world.ts';

const STABLE = 'app';
const HASH = 'simulated';
/** A new pod is ready once its Deployment has been looked at this often. */
const LOOKS_TO_START = 2;

type Template = { spec: { containers: [{ name: string; image: string }] } };
type Deployment = { metadata: { name: string }; spec: { replicas: number; selector: object; template: Template } };
type Rule = { backendRefs: { name: string; weight?: number }[] };
type Pod = { name: string; of: string; image: string; looks: number; trouble?: string };

const isReady = ({ looks, trouble }: Pod) => looks >= LOOKS_TO_START && !trouble;
const imageIn = ({ spec }: Deployment) => spec.template.spec.containers[0].image;

/** An API server, its Deployment controller and an autoscaler, under Belay's real Kubernetes target. */
export class SimulatedCluster extends Cluster {
  private readonly deployments = new Map<string, Deployment>();
  private readonly services = new Map<string, object>([[STABLE, {}]]);
  private rule: Rule = { backendRefs: [{ name: STABLE, weight: 1 }] };
  private pods: Pod[] = [];
  private podsMade = 0;
  private readonly commits = new Map<string, string>();
  private action = { id: '' } as ActionContext;

  constructor(
    private readonly world: SimulatedWorld,
    private readonly environment: SimulatedEnvironment,
    private readonly conduct: NonNullable<Conduct['cluster']>,
  ) {
    super({}, 'simulated');
    const template: Template = { spec: { containers: [{ name: STABLE, image: this.imageOf(world.live) }] } };
    const spec = { replicas: conduct.pods, selector: { matchLabels: { app: STABLE } }, template };
    this.deployments.set(STABLE, { metadata: { name: STABLE }, spec });
    this.reconcile();
    for (const pod of this.pods) pod.looks = LOOKS_TO_START;
  }

  get target(): Target {
    const { world, environment } = this;
    const repository = parseImage(this.imageOf(world.live))?.repository ?? '';
    const workload = new Workload(this, DEPLOYMENTS, STABLE, repository, world.redact);
    const router = { route: STABLE, service: STABLE };
    const real = kubernetesTarget(workload, environment.config.image ?? '', patience(true), router);
    const begin = (what: Happening['what'] | undefined, sha: string, context: ActionContext) => {
      this.action = context;
      this.imageOf(sha);
      if (what) world.note({ what, environment: environment.name, sha, over: environment.running }, context);
      return real as Required<Target>;
    };
    return {
      version: real.version,
      deploy: (sha, context) => begin('deploy', sha, context).deploy(sha, context),
      rollback: (sha, context) => begin('rollback', sha, context).rollback(sha, context, []),
      shift: (sha, weight, context) =>
        begin(weight > 0 ? 'canary' : undefined, sha, context).shift(sha, weight, context),
    };
  }

  protected override async call(method: string, [, kind]: Resource, rest: string, _: AbortSignal, body?: unknown) {
    const name = /^\/([^?]+)/.exec(rest)?.[1] ?? '';
    if (method === 'GET') return JSON.stringify(this.read(kind, name) ?? this.absent(name));
    this.write(`${method} ${kind}`, name, body);
    this.reconcile();
    if (this.rule.backendRefs.some(({ name }) => this.ready(name).length === 0)) this.harm('unserved');
    return '{}';
  }

  private read(kind: string, name: string): object | undefined {
    if (kind === 'services') return this.services.get(name);
    if (kind === 'httproutes') return { metadata: {}, spec: { rules: [this.rule] } };
    if (kind !== 'deployments') return { items: kind === 'pods' ? this.pods.map(asObject) : [] };
    const deployment = this.deployments.get(name);
    if (!deployment) return undefined;
    for (const pod of this.podsOf(name)) pod.looks++;
    this.reconcile();
    const pods = this.podsOf(name);
    const updatedReplicas = pods.filter(({ image }) => image === imageIn(deployment)).length;
    const status = { replicas: pods.length, updatedReplicas, availableReplicas: this.ready(name).length };
    return { ...deployment, status };
  }

  private write(request: string, name: string, body: unknown): void {
    const object = body as Deployment & { spec: { rules: [Rule] } };
    const requests: Record<string, () => unknown> = {
      'POST deployments': () => this.deployments.set(object.metadata.name, object),
      'PATCH deployments': () => Object.assign((this.deployments.get(name) ?? this.absent(name)).spec, object.spec),
      'DELETE deployments': () => this.deployments.delete(name),
      'POST services': () => this.services.set(object.metadata.name, object),
      'DELETE services': () => this.services.delete(name),
      'PATCH httproutes': () => this.route(object.spec.rules[0]),
      'DELETE pods': () => {
        this.pods = this.pods.filter((pod) => pod.name !== name);
      },
    };
    (requests[request] ?? this.absent(request))();
  }

  private route(rule: Rule): void {
    const { environment, conduct } = this;
    const weight = rule.backendRefs.find(({ name }) => name !== STABLE)?.weight ?? 0;
    const isTakenBack = weight === 0 && environment.canaryWeight > 0;
    if (isTakenBack && this.ready(STABLE).length < conduct.pods) this.harm('overloaded');
    const { spec } = this.deployments.get(STABLE) as Deployment;
    if (weight > 0 && conduct.shrinksTo) spec.replicas = conduct.shrinksTo;
    environment.canaryWeight = weight;
    this.rule = rule;
  }

  /** A rolling update that gives up no ready pod until the new ones are ready. */
  private reconcile(): void {
    this.pods = [...this.deployments].flatMap(([of, deployment]) => {
      const image = imageIn(deployment);
      const isCandidate = of === STABLE && this.commits.get(image) === this.world.candidate;
      const trouble = isCandidate ? this.conduct.promotedPods : undefined;
      const current = this.podsOf(of).filter((pod) => pod.image === image);
      const wanted = Array.from(
        { length: deployment.spec.replicas },
        (_, index) => current[index] ?? { name: `${of}-${this.podsMade++}`, of, image, looks: 0, trouble },
      );
      return wanted.every(isReady) ? wanted : [...this.ready(of).filter((pod) => pod.image !== image), ...wanted];
    });
    const [serving] = this.ready(STABLE);
    if (serving) this.environment.running = this.commits.get(serving.image);
  }

  private podsOf = (deployment: string) => this.pods.filter(({ of }) => of === deployment);
  private ready = (deployment: string) => this.podsOf(deployment).filter(isReady);
  private harm = (what: Happening['what']) =>
    this.world.note({ what, environment: this.environment.name }, this.action);

  private imageOf(sha: string): string {
    const image = imageFor(this.environment.config.image ?? '', sha);
    this.commits.set(image, sha);
    return image;
  }

  private absent(what: string): never {
    throw new HttpError(`Kubernetes answered 404: ${what} not found`, 404);
  }
}

const asObject = (pod: Pod) => ({
  metadata: {
    name: pod.name,
    labels: { 'pod-template-hash': HASH },
    ownerReferences: [{ kind: 'ReplicaSet', name: `${pod.of}-${HASH}` }],
  },
  spec: { containers: [{ image: pod.image }] },
  status: {
    conditions: [{ type: 'Ready', status: isReady(pod) ? 'True' : 'False' }],
    containerStatuses: [{ image: pod.image, state: { waiting: pod.trouble && { reason: pod.trouble } } }],
  },
});
