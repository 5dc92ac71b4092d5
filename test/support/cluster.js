// A real etcd, API server and controller manager. What is played here is the kubelet, which only reports on pods.
import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { eventually } from './processes.js';
import { findProgram, freePort } from './servers.js';

export async function findControlPlane() {
  const wanted = [
    ['etcd'],
    ['kube-apiserver', 'kubernetes-server'],
    ['kube-controller-manager', 'kubernetes-server'],
    ['kustomize'],
    ['helm', 'kubernetes-helm'],
  ];
  const programs = {};
  for (const [name, condaPackage] of wanted) programs[name] = await findProgram(name, condaPackage);
  return programs;
}

const CUSTOM = {
  'gateway.networking.k8s.io/v1': 'HTTPRoute',
  'argoproj.io/v1alpha1': 'Application',
  'kustomize.toolkit.fluxcd.io/v1': 'Kustomization',
  'source.toolkit.fluxcd.io/v1': 'GitRepository',
};
const pluralOf = (kind) => `${kind.toLowerCase().replace(/y$/, 'ie')}s`;

export async function startCluster(programs) {
  const folder = mkdtempSync(join(tmpdir(), 'belay-cluster-'));
  const file = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const [etcd, peer, port] = [
    `http://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
    await freePort(),
  ];
  const server = `https://127.0.0.1:${port}`;
  const key = file(
    'accounts.key',
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
  );
  const authority = join(folder, 'apiserver.crt');
  const kubeconfigFor = (name, token) =>
    file(
      name,
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': 'test',
        clusters: [{ name: 'test', cluster: { server, 'certificate-authority': authority } }],
        users: [{ name: 'test', user: { token } }],
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      }),
    );
  const kubeconfig = kubeconfigFor('admin', 'admin-token');

  const children = [];
  const run = (name, flags) =>
    children.push(
      execa(
        programs[name],
        Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
        { stdio: 'ignore', reject: false },
      ),
    );
  run('etcd', {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'unsafe-no-fsync': true,
  });
  run('kube-apiserver', {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'cert-dir': folder,
    'token-auth-file': file('tokens', 'admin-token,admin,1,system:masters\n'),
    'authorization-mode': 'RBAC',
    'service-account-key-file': key,
    'service-account-signing-key-file': key,
    'service-account-issuer': server,
    'service-cluster-ip-range': '10.0.0.0/24',
    'endpoint-reconciler-type': 'none',
    'disable-admission-plugins': 'ServiceAccount',
  });

  async function api(method, path, body) {
    const headers = {
      authorization: 'Bearer admin-token',
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    };
    const response = await new Promise((resolve, reject) =>
      request(server + path, { method, headers, ca: readFileSync(authority) }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body)),
    );
    const answer = await json(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${answer.message}`);
    return answer;
  }
  const pathOf = (apiVersion, kind, namespace, name = '') =>
    `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${pluralOf(kind)}/${name}`;
  const create = (namespace, object) =>
    eventually(`a ${object.kind}`, () =>
      api('POST', pathOf(object.apiVersion, object.kind, namespace), object).catch(() => false),
    );
  await eventually('the API server', () => api('GET', '/api/v1/namespaces/default').catch(() => false), 90_000);
  run('kube-controller-manager', {
    kubeconfig,
    controllers: 'deployment,replicaset,statefulset,garbagecollector',
    'leader-elect': false,
    'secure-port': 0,
    'kube-api-qps': 200,
    'kube-api-burst': 200,
  });
  for (const [apiVersion, kind] of Object.entries(CUSTOM)) {
    const [group, name] = apiVersion.split('/');
    const versions = [
      {
        name,
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ];
    const metadata = {
      name: `${pluralOf(kind)}.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved' },
    };
    await api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata,
      spec: { group, scope: 'Namespaced', names: { kind, plural: pluralOf(kind) }, versions },
    });
  }

  /** By image: why its pods wait. Any other image's pods become ready. */
  const troubles = new Map();
  let isUp = true;
  async function playKubelet() {
    for (const { metadata, spec, status } of (await api('GET', '/api/v1/pods?fieldSelector=status.phase=Pending'))
      .items) {
      const [{ name, image }] = spec.containers;
      const reason = troubles.get(image);
      const state = reason ? { waiting: { reason, message: `${reason} of ${image}` } } : { running: {} };
      if (reason && status.containerStatuses) continue;
      const report = {
        phase: reason ? 'Pending' : 'Running',
        conditions: [{ type: 'Ready', status: reason ? 'False' : 'True' }],
        containerStatuses: [{ name, image, imageID: '', ready: !reason, restartCount: 0, state }],
      };
      if (reason)
        await create(metadata.namespace, {
          apiVersion: 'v1',
          kind: 'Event',
          metadata: { generateName: 'pod-' },
          type: 'Warning',
          reason: 'Failed',
          message: 'manifest unknown',
          involvedObject: { name: metadata.name, namespace: metadata.namespace },
        });
      await api('PATCH', `${pathOf('v1', 'Pod', metadata.namespace, metadata.name)}/status`, { status: report });
    }
  }
  const kubelet = (async () => {
    while (isUp) await Promise.all([playKubelet().catch(() => {}), setTimeout(150)]);
  })();

  async function stop() {
    isUp = false;
    await kubelet;
    for (const child of children) child.kill('SIGKILL');
    await Promise.all(children);
    rmSync(folder, { recursive: true, force: true });
  }
  return { api, pathOf, create, kubeconfig, kubeconfigFor, troubles, stop };
}
