import { stat } from 'node:fs/promises';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { within } from '../../domain/waiting.ts';
import { HttpError } from '../http.ts';

const REQUEST_MS = 15_000;
const CONTENT_TYPES = { strategic: 'application/strategic-merge-patch+json', merge: 'application/merge-patch+json' };

/** Where one kind of object is served, and its plural name. */
export type Resource = readonly [apiPath: string, plural: string];

export const DEPLOYMENTS: Resource = ['apis/apps/v1', 'deployments'];
export const STATEFUL_SETS: Resource = ['apis/apps/v1', 'statefulsets'];
export const PODS: Resource = ['api/v1', 'pods'];
export const SERVICES: Resource = ['api/v1', 'services'];
export const EVENTS: Resource = ['api/v1', 'events'];

/**
 * One namespace of a cluster. The client library reads the kubeconfig and signs in; objects stay plain JSON, so that a
 * copy of one keeps every field, and a halt can abort any request.
 */
export class Cluster {
  private loaded?: { config: KubeConfig; changedAt: number };

  /** Without a kubeconfig it is the cluster that Belay runs in. It is never whichever context happens to be current elsewhere. */
  constructor(
    private readonly access: { kubeconfig?: string; context?: string },
    readonly namespace: string,
  ) {}

  in(namespace: string): Cluster {
    return new Cluster(this.access, namespace);
  }

  async get<T>(resource: Resource, name: string, signal: AbortSignal): Promise<T> {
    return JSON.parse(await this.call('GET', resource, `/${name}`, signal));
  }

  find<T>(resource: Resource, name: string, signal: AbortSignal): Promise<T | undefined> {
    return this.get<T>(resource, name, signal).catch(unlessAbsent);
  }

  async list<T>(resource: Resource, query: Record<string, string>, signal: AbortSignal): Promise<T[]> {
    return JSON.parse(await this.call('GET', resource, `?${new URLSearchParams(query)}`, signal)).items;
  }

  async create(resource: Resource, object: unknown, signal: AbortSignal): Promise<void> {
    await this.call('POST', resource, '?fieldManager=belay', signal, object);
  }

  async patch(
    resource: Resource,
    name: string,
    how: keyof typeof CONTENT_TYPES,
    patch: unknown,
    signal: AbortSignal,
  ): Promise<void> {
    await this.call('PATCH', resource, `/${name}?fieldManager=belay`, signal, patch, CONTENT_TYPES[how]);
  }

  async remove(resource: Resource, name: string, signal: AbortSignal): Promise<void> {
    await this.call('DELETE', resource, `/${name}`, signal).catch(unlessAbsent);
  }

  log(pod: string, query: Record<string, string>, signal: AbortSignal): Promise<string> {
    return this.call('GET', PODS, `/${pod}/log?${new URLSearchParams(query)}`, signal);
  }

  protected async call(
    method: string,
    [api, plural]: Resource,
    rest: string,
    outer: AbortSignal,
    body?: unknown,
    type = 'application/json',
  ): Promise<string> {
    // Credentials are rotated under a Belay that runs for months.
    const changedAt = this.access.kubeconfig ? (await stat(this.access.kubeconfig)).mtimeMs : 0;
    if (this.loaded?.changedAt !== changedAt) this.loaded = { config: await this.load(), changedAt };
    const { config } = this.loaded;
    const url = `${config.getCurrentCluster()?.server.replace(/\/$/, '')}/${api}/namespaces/${this.namespace}/${plural}${rest}`;
    return within(REQUEST_MS, outer, async (signal) => {
      const options: RequestOptions = { method, signal, headers: { 'content-type': type } };
      await config.applyToHTTPSOptions(options);
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        (url.startsWith('https:') ? secureRequest : plainRequest)(url, options, resolve)
          .on('error', reject)
          .end(JSON.stringify(body));
      });
      const answer = await text(response);
      const { statusCode = 500 } = response;
      if (statusCode < 300) return answer;
      throw new HttpError(
        `Kubernetes answered ${statusCode}: ${/"message":\s*"((?:[^"\\]|\\.)*)"/.exec(answer)?.[1]?.replaceAll('\\"', '"') ?? answer.slice(0, 200)}`,
        statusCode,
        statusCode === 429 ? 1000 : undefined,
      );
    });
  }

  private async load(): Promise<KubeConfig> {
    const config = new (await import('@kubernetes/client-node')).KubeConfig();
    const { kubeconfig, context } = this.access;
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
    else throw new Error('Belay is not running in a cluster. Give the target a `kubeconfig`');
    if (context) config.setCurrentContext(context);
    if (!config.getCurrentCluster()) throw new Error(`${kubeconfig} has no context ${context ?? 'in use'}`);
    return config;
  }
}

function unlessAbsent(error: unknown): undefined {
  if (error instanceof HttpError && error.status === 404) return undefined;
  throw error;
}
