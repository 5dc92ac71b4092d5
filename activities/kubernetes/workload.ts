import type { CoreV1Event, V1Container, V1Deployment, V1Pod, V1StatefulSet } from '@kubernetes/client-node';
import type { ActionContext } from '../../domain/context.ts';
import { messageOf } from '../../domain/errors.ts';
import { parseImage, sameRepository } from '../../domain/image.ts';
import { clip, formatDuration } from '../../domain/text.ts';
import { lookUntil } from '../../domain/waiting.ts';
import { lastLine } from '../commands/shell.ts';
import { HttpError, isFinal } from '../http.ts';
import type { Attempt, VersionAnswer } from '../targets/target.ts';
import { type Cluster, EVENTS, PODS, type Resource, STATEFUL_SETS } from './cluster.ts';

export type WorkloadObject = V1Deployment & V1StatefulSet;
type Progress = { done: true } | { waiting: string } | { failed: string; pod?: V1Pod };

const NOTICE_MS = 30_000;
/** A first failed pull may be a passing one. These are what Kubernetes says once it has tried again. */
const HOPELESS = [
  'ImagePullBackOff',
  'InvalidImageName',
  'ErrImageNeverPull',
  'CrashLoopBackOff',
  'CreateContainerConfigError',
];

/** A Deployment or a StatefulSet, and the containers in it that run the service's image. */
export class Workload {
  constructor(
    readonly cluster: Cluster,
    readonly resource: Resource,
    readonly name: string,
    private readonly repository: string,
    private readonly redact: (text: string) => string,
  ) {}

  get canary(): Workload {
    return new Workload(this.cluster, this.resource, `${this.name}-canary`, this.repository, this.redact);
  }

  read(signal: AbortSignal): Promise<WorkloadObject> {
    return this.cluster.get(this.resource, this.name, signal);
  }

  isOurs = ({ image = '' }: V1Container): boolean =>
    sameRepository(parseImage(image)?.repository ?? '', this.repository);

  /** What is serving, which in a stuck rollout is not what the spec asks for. */
  async version(signal: AbortSignal): Promise<VersionAnswer> {
    try {
      const object = await this.read(signal);
      const wanted = this.imageIn(object);
      const serving = (await this.pods(object, signal)).filter(isReady);
      const images = [...new Set(serving.map((pod) => pod.spec?.containers.find(this.isOurs)?.image ?? ''))];
      if (images.length === 1 || object.spec?.replicas === 0) return { printed: images[0] ?? wanted };
      return {
        printed: wanted,
        unwell:
          images.length === 0
            ? `${this.name} has no pod that is ready`
            : `${this.name} is part of the way from one image to another`,
      };
    } catch (error) {
      signal.throwIfAborted();
      return { down: this.redact(messageOf(error)), hopeless: isFinal(error) };
    }
  }

  /** Only images are sent, so an autoscaler's replicas are left alone. */
  async setImage(image: string, signal: AbortSignal): Promise<void> {
    const object = await this.read(signal);
    this.imageIn(object);
    const { type, rollingUpdate } = object.spec?.updateStrategy ?? {};
    if (type === 'OnDelete' || rollingUpdate?.partition)
      throw new Error(`${this.name} would not replace all its pods. Give it a RollingUpdate without a partition`);
    const changed = (containers: V1Container[] = []) =>
      containers.filter(this.isOurs).map(({ name }) => ({ name, image }));
    const { containers, initContainers } = object.spec?.template.spec ?? {};
    const spec = {
      containers: changed(containers),
      ...(initContainers && { initContainers: changed(initContainers) }),
    };
    await this.cluster.patch(this.resource, this.name, 'strategic', { spec: { template: { spec } } }, signal);
    if (this.resource !== STATEFUL_SETS) return;

    // A StatefulSet never replaces a pod that did not become ready, not even to go back.
    const seen = await lookUntil(NOTICE_MS, signal, () => this.read(signal), isObserved);
    for (const pod of await this.pods(seen, signal)) {
      if (!isReady(pod) && pod.spec?.containers.find(this.isOurs)?.image !== image)
        await this.cluster.remove(PODS, pod.metadata?.name ?? '', signal);
    }
  }

  async rolledOut(image: string, timeoutMs: number, context: ActionContext, specLagMs = 0): Promise<Attempt> {
    const { signal } = context;
    const isSet = async () => this.imageIn(await this.read(signal)).split('@')[0] === image;
    if (specLagMs > 0)
      await lookUntil(Math.min(specLagMs, timeoutMs), signal, () => isSet().catch(() => false), Boolean);
    const look = () =>
      this.progress(image, signal).catch((error): Progress => {
        signal.throwIfAborted();
        return isFinal(error) ? { failed: error.message } : { waiting: messageOf(error) };
      });
    const progress = await lookUntil(timeoutMs, signal, look, (seen) => !('waiting' in seen));
    if ('done' in progress) return { ok: true, timedOut: false, says: 'rolled out' };
    const words = await this.lastWords('pod' in progress ? progress.pod : undefined, context);
    const ending =
      'failed' in progress
        ? `failed: ${progress.failed}`
        : `timed out after ${formatDuration(timeoutMs)}: ${progress.waiting}`;
    return {
      ok: false,
      timedOut: 'waiting' in progress,
      says: this.redact(`${clip(ending, 400)}${words && ` (${clip(words, 200)})`}`),
    };
  }

  /** The same conditions, in the same order, as `kubectl rollout status`. */
  private async progress(image: string, signal: AbortSignal): Promise<Progress> {
    const object = await this.read(signal);
    const { spec, status } = object;
    if (this.imageIn(object).split('@')[0] !== image)
      return { failed: `${this.name} is set to ${this.imageIn(object)}, not ${image}` };
    if (!isObserved(object)) return { waiting: 'the controller has not seen the change' };
    if (spec?.paused) return { failed: `${this.name} is paused` };
    const stalled = status?.conditions?.find(
      ({ type, reason }) => type === 'Progressing' && reason === 'ProgressDeadlineExceeded',
    );
    if (stalled) return { failed: `ProgressDeadlineExceeded: ${stalled.message}` };

    const { replicas = 0, updatedReplicas = 0, availableReplicas = 0, currentRevision, updateRevision } = status ?? {};
    const isWhole =
      updatedReplicas >= (spec?.replicas ?? 1) && replicas <= updatedReplicas && availableReplicas >= updatedReplicas;
    if (isWhole && currentRevision === updateRevision) return { done: true };
    for (const pod of await this.pods(object, signal)) {
      const cause = pod.spec?.containers.find(this.isOurs)?.image?.split('@')[0] === image && hopeless(pod);
      if (cause)
        return {
          failed: `pod ${pod.metadata?.name} is in ${cause.state?.waiting?.reason}: ${cause.state?.waiting?.message ?? cause.image}`,
          pod,
        };
    }
    return {
      waiting: `${updatedReplicas} of ${spec?.replicas ?? 1} pods are updated, and ${availableReplicas} of ${replicas} available`,
    };
  }

  /** Puts events and the pod's log into the run's log, and returns the last line for its story. */
  private async lastWords(pod: V1Pod | undefined, { signal, log }: ActionContext): Promise<string> {
    const name = pod?.metadata?.name;
    const warnings = await this.cluster
      .list<CoreV1Event>(EVENTS, { fieldSelector: 'type=Warning' }, signal)
      .catch(() => []);
    const events = warnings
      .filter(({ involvedObject }) => involvedObject.name?.startsWith(name ?? this.name))
      .slice(-20)
      .map(({ reason, message }) => `${reason}: ${message}\n`);
    const container = pod && hopeless(pod);
    const query = { container: container?.name ?? '', previous: 'true', tailLines: '50', limitBytes: '65536' };
    const output = name && container?.restartCount ? await this.cluster.log(name, query, signal).catch(() => '') : '';
    const text = this.redact(`${events.join('')}${output}`);
    log(text);
    return lastLine(text);
  }

  private imageIn(object: WorkloadObject): string {
    const image = object.spec?.template.spec?.containers.find(this.isOurs)?.image;
    if (image) return image;
    throw new HttpError(`no container of ${this.name} runs ${this.repository}. Correct \`image\` in belay.yaml`, 422);
  }

  /** By owner, since a selector may also match a job's pods, a sibling's or the canary's. */
  private async pods({ spec }: WorkloadObject, signal: AbortSignal): Promise<V1Pod[]> {
    const labelSelector = Object.entries(spec?.selector.matchLabels ?? {})
      .map((pair) => pair.join('='))
      .join(',');
    return (await this.cluster.list<V1Pod>(PODS, { labelSelector }, signal)).filter(({ metadata }) => {
      const owner =
        this.resource === STATEFUL_SETS
          ? `StatefulSet ${this.name}`
          : `ReplicaSet ${this.name}-${metadata?.labels?.['pod-template-hash']}`;
      return (
        !metadata?.deletionTimestamp && metadata?.ownerReferences?.some(({ kind, name }) => `${kind} ${name}` === owner)
      );
    });
  }
}

const hopeless = ({ status }: V1Pod) =>
  [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].find(({ state }) =>
    HOPELESS.includes(state?.waiting?.reason ?? ''),
  );

const isReady = ({ status }: V1Pod) =>
  status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

const isObserved = ({ metadata, status }: WorkloadObject): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0);
