import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { setImage } from '../../activities/manifest/set-image.ts';
import { parseConfig } from '../../domain/parse-config.ts';
import { findTemporal } from '../../main/temporal-program.ts';
import { findControlPlane, startCluster } from '../support/cluster.js';
import { startGitea } from '../support/gitea.js';
import { eventually } from '../support/processes.js';
import { IMAGE } from '../support/project.js';
import { findProgram, serve } from '../support/servers.js';
import { describeWith, passEvals, scratchProject } from '../support/start.js';
import { keepsTheTargetContract } from '../support/target-contract.js';

const describeWithCluster = await describeWith(() =>
  Promise.all([findControlPlane(), findProgram('gitea'), findTemporal(() => {})]),
);
const NAMESPACES = Array.from({ length: 12 }, (_, index) => `shop-${index}`);

describeWithCluster('a real Kubernetes control plane', () => {
  let cluster;
  let programs;
  let kubeconfig;
  const unused = [...NAMESPACES];
  const helm = (...args) => execa(programs.helm, [...args, '--kubeconfig', cluster.kubeconfig]);

  // Every test then releases with the chart's own service account, which shows that its rights suffice.
  beforeAll(async () => {
    programs = await findControlPlane();
    cluster = await startCluster(programs);
    for (const name of NAMESPACES) await cluster.api('POST', '/api/v1/namespaces', { metadata: { name } });
    const shop = {
      repository: 'x',
      ci: 'x',
      environments: [{ name: 'a', target: { kind: 'command', deploy: 'x', version: 'x' } }],
    };
    const values = { namespaces: NAMESPACES, controllerNamespaces: NAMESPACES, 'config.services': { shop } };
    await helm(
      'install',
      'belay',
      'chart',
      ...Object.entries(values).flatMap(([key, value]) => ['--set-json', `${key}=${JSON.stringify(value)}`]),
    );
    const { status } = await cluster.api('POST', '/api/v1/namespaces/default/serviceaccounts/belay/token', {
      spec: {},
    });
    kubeconfig = cluster.kubeconfigFor('belay', status.token);
  }, 240_000);
  afterAll(() => cluster?.stop());

  async function inCluster({ kind = 'Deployment', target = {}, environment = {}, service = {}, prepare } = {}) {
    const namespace = unused.pop();
    const project = scratchProject();
    const path = cluster.pathOf('apps/v1', kind, namespace, 'shop');
    const labels = { app: 'shop' };
    const containers = [
      { name: 'app', image: `${IMAGE}:${project.first}` },
      { name: 'proxy', image: 'proxy:1' },
    ];
    await cluster.create(namespace, {
      apiVersion: 'apps/v1',
      kind,
      metadata: { name: 'shop' },
      spec: {
        replicas: 3,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers } },
      },
    });
    await eventually('the pods', async () => (await cluster.api('GET', path)).status.availableReplicas === 3);
    const more = await prepare?.({ project, namespace, path });
    const workload = { [kind === 'Deployment' ? 'deployment' : 'statefulSet']: 'shop' };
    const production = {
      name: 'production',
      ...environment,
      ...more?.environment,
      target: { kind: 'kubernetes', kubeconfig, namespace, ...workload, ...target, ...more?.target },
    };
    project.configure({
      service: { environments: [production], deadlines: { rollout: '20s' }, ...service, ...more?.service },
    });
    await passEvals(project);
    await project.up();

    const pods = async () => (await cluster.api('GET', cluster.pathOf('v1', 'Pod', namespace))).items;
    const running = async () =>
      [...new Set((await pods()).map(({ spec }) => spec.containers[0].image.split(':')[1]))].join();
    const sabotage = (sha, how) =>
      cluster.troubles.set(`${IMAGE}:${sha}`, how === 'fail' ? 'ImagePullBackOff' : 'ContainerCreating');
    return { project, namespace, path, running, sabotage };
  }

  /** Stands in for Argo CD or Flux: it applies the branch's manifest, and reports as they do. */
  const controlledBy =
    (controller, manifestOf = ({ project }) => ({ gitDir: project.origin, file: 'deploy/production.yaml' })) =>
    async (parts) => {
      const { namespace, path } = parts;
      const [apiVersion, kind] =
        controller === 'argocd'
          ? ['argoproj.io/v1alpha1', 'Application']
          : ['kustomize.toolkit.fluxcd.io/v1', 'Kustomization'];
      await cluster.create(namespace, { apiVersion, kind, metadata: { name: 'shop' } });
      const { gitDir, file, ...config } = await manifestOf(parts);
      let isOn = true;
      async function reconcile() {
        const git = async (...args) => (await execa('git', ['--git-dir', gitDir, ...args])).stdout;
        const revision = await git('rev-parse', 'main');
        const { image } = parse(await git('show', `${revision}:${file}`));
        if (!image.endsWith('initial'))
          await cluster.api('PATCH', path, { spec: { template: { spec: { containers: [{ name: 'app', image }] } } } });
        const argo = { sync: { status: 'Synced', revision }, health: { status: 'Healthy' } };
        const flux = { lastAppliedRevision: `main@sha1:${revision}`, conditions: [{ type: 'Ready', status: 'True' }] };
        await cluster.api('PATCH', cluster.pathOf(apiVersion, kind, namespace, 'shop'), {
          status: controller === 'argocd' ? argo : flux,
        });
      }
      const loop = (async () => {
        while (isOn) await Promise.all([reconcile().catch(() => {}), setTimeout(400)]);
      })();
      onTestFinished(() => {
        isOn = false;
        return loop;
      });
      return {
        environment: { manifest: file },
        ...config,
        target: { kind: 'gitops', [controller]: { name: 'shop', namespace } },
      };
    };

  describe('a Deployment', () => keepsTheTargetContract(() => inCluster()));
  describe('a StatefulSet', () => keepsTheTargetContract(() => inCluster({ kind: 'StatefulSet' })));
  describe('GitOps with Argo CD', () => keepsTheTargetContract(() => inCluster({ prepare: controlledBy('argocd') })));

  test('a crash loop fails early and by name; replicas and other containers are left alone; no command sees the kubeconfig', async () => {
    const { project, path } = await inCluster();
    await cluster.api('PATCH', path, { spec: { replicas: 5 } });
    const ci = project.pauseAt('ci', 'true', `cat ${kubeconfig} > "$W/seen"`);
    const sha = project.merge();
    cluster.troubles.set(`${IMAGE}:${sha}`, 'CrashLoopBackOff');
    await ci.reached();
    ci.go();
    expect(await project.ended(sha)).toMatchObject({
      status: 'rolled-back',
      reason: expect.stringMatching(/pod shop-\S+ is in CrashLoopBackOff.*manifest unknown/),
    });
    expect((await cluster.api('GET', path)).spec).toMatchObject({
      replicas: 5,
      template: { spec: { containers: [{ image: `${IMAGE}:${project.first}` }, { image: 'proxy:1' }] } },
    });
    expect(project.read('seen')).toBe('');
  });

  test("a fix reaches a workload with no ready pod, whatever a sibling's pods run", async () => {
    const { project, namespace, path } = await inCluster();
    const { metadata, spec } = await cluster.api('GET', path);
    await cluster.create(namespace, {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'job', labels: { app: 'shop' } },
      spec: spec.template.spec,
    });
    const { items } = await cluster.api('GET', cluster.pathOf('v1', 'Pod', namespace));
    for (const { name } of items.map((pod) => pod.metadata).filter(({ name }) => name.startsWith(metadata.name))) {
      await cluster.api('PATCH', `${cluster.pathOf('v1', 'Pod', namespace, name)}/status`, {
        status: { conditions: [{ type: 'Ready', status: 'False' }] },
      });
    }
    expect(await project.ended(project.merge())).toMatchObject({ status: 'released' });
  });

  const watched = { canary: { counts: 'echo', steps: [25], every: '100ms' } };

  test('a canary gets Gateway API weights, and stable its capacity back before its traffic', async () => {
    const prepare = async ({ namespace }) => {
      await cluster.create(namespace, {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'shop' },
        spec: { selector: { app: 'shop' }, ports: [{ port: 80 }] },
      });
      await cluster.create(namespace, {
        apiVersion: 'gateway.networking.k8s.io/v1',
        kind: 'HTTPRoute',
        metadata: { name: 'web' },
        spec: { rules: [{ backendRefs: [{ name: 'shop', port: 80 }] }, { backendRefs: [{ name: 'other' }] }] },
      });
    };
    const { project, namespace, path, running } = await inCluster({
      prepare,
      target: { route: 'web' },
      environment: watched,
    });
    const backends = async () =>
      (
        await cluster.api('GET', cluster.pathOf('gateway.networking.k8s.io/v1', 'HTTPRoute', namespace, 'web'))
      ).spec.rules.map(({ backendRefs }) => backendRefs);
    project.merge();
    await eventually('the weights', async () => (await backends())[0].length === 2);
    expect(await backends()).toEqual([
      [
        { name: 'shop', port: 80, weight: 75 },
        { name: 'shop-canary', port: 80, weight: 25 },
      ],
      [{ name: 'other' }],
    ]);
    expect(
      (await cluster.api('GET', `${cluster.pathOf('v1', 'Pod', namespace)}?labelSelector=app=shop`)).items,
    ).toHaveLength(3);

    await cluster.api('PATCH', path, { spec: { replicas: 1 } });
    expect((await project.belay('halt', '--all')).stdout).toContain('was withdrawn');
    expect((await cluster.api('GET', path)).status.availableReplicas).toBe(3);
    expect((await backends())[0]).toEqual([{ name: 'shop', port: 80, weight: 1 }]);
    await eventually('its pods to go', async () => (await running()) === project.first);

    await cluster.api('DELETE', cluster.pathOf('gateway.networking.k8s.io/v1', 'HTTPRoute', namespace, 'web'));
    expect((await project.belay('doctor')).stdout).toMatch(/✗ +shop: production.*"web" not found/);
  });

  test('without a router a canary is a share of the pods', async () => {
    const { project, namespace } = await inCluster({ environment: watched });
    const sha = project.merge();
    const selected = async () =>
      (await cluster.api('GET', `${cluster.pathOf('v1', 'Pod', namespace)}?labelSelector=app=shop`)).items.map(
        ({ spec }) => spec.containers[0].image.endsWith(sha),
      );
    await eventually('a fourth pod', async () => (await selected()).length === 4);
    expect((await selected()).filter(Boolean)).toHaveLength(1);
    expect((await project.belay('halt', '--all')).stdout).toContain('was withdrawn');
  });

  test('GitOps by pull request, with Flux: a merge deploys, a halt closes it, and doctor minds the restore', {
    timeout: 150_000,
  }, async () => {
    const gitea = await startGitea(await findProgram('gitea'));
    onTestFinished(gitea.stop);
    const ops = (method, path, body) => gitea.api(method, `/repos/team/ops${path}`, body);
    for (const name of ['ops', 'shop'])
      await gitea.api('POST', '/user/repos', { name, auto_init: true, default_branch: 'main' });
    await ops('POST', '/contents/shop.yaml', { content: btoa(`image: ${IMAGE}:initial\n`) });
    const manifest = { path: 'shop.yaml', via: 'pull-request', repository: `${gitea.url}/team/ops.git` };
    const forge = { kind: 'gitea', url: gitea.url, token: gitea.token, repository: 'team/shop' };
    const prepare = controlledBy('flux', () => ({
      gitDir: gitea.gitDirOf('ops'),
      file: 'shop.yaml',
      environment: { manifest },
      service: { forge },
    }));
    const { project, running } = await inCluster({ prepare });
    const proposed = async () => {
      const sha = project.merge();
      await project.api(`/approvals/${(await project.approval()).id}/approve`, {});
      return { sha, ...(await eventually('a pull request', async () => (await ops('GET', '/pulls?state=open'))[0])) };
    };

    const { sha, number } = await proposed();
    expect(await running()).toBe(project.first);
    await eventually('the merge', () =>
      ops('POST', `/pulls/${number}/merge`, { Do: 'squash' }).then(
        () => true,
        () => false,
      ),
    );
    expect(await project.ended(sha)).toMatchObject({ status: 'released' });

    await proposed();
    expect((await project.belay('halt', '--all')).stdout).toContain('was cancelled');
    expect(await ops('GET', '/pulls?state=open')).toEqual([]);

    await ops('POST', '/branch_protections', { rule_name: 'main', enable_push: false });
    expect((await project.belay('doctor')).stdout).toContain('wait for a reviewer');
  });

  test('a deploy waits for its image to be in the registry', async () => {
    const pushed = new Set();
    const registry = await serve(({ url, headers }) => {
      if (url.pathname === '/token')
        return headers.authorization === `Basic ${btoa('robot:a-password')}` ? [200, { token: 'pull' }] : [401, {}];
      if (headers.authorization !== 'Bearer pull')
        return [401, '', { 'www-authenticate': `Bearer realm="${registry.url}/token",service="x"` }];
      pushed.add('asked');
      return [pushed.has(url.pathname) ? 200 : 404, ''];
    });
    onTestFinished(registry.close);
    const { project, running } = await inCluster({
      service: { registry: { url: registry.url, username: 'robot', password: 'a-password' } },
    });
    const sha = project.merge();
    await eventually('a question', () => pushed.has('asked'));
    expect(await running()).toBe(project.first);
    pushed.add(`/v2/shop/manifests/${sha}`);
    expect(await project.ended(sha)).toMatchObject({ status: 'released' });
  });

  test("the chart's agent has no secret, and its supervisor no right to any", async () => {
    const { spec } = (await cluster.api('GET', cluster.pathOf('apps/v1', 'Deployment', 'default', 'belay-agent'))).spec
      .template;
    expect(spec.automountServiceAccountToken).toBe(false);
    expect(JSON.stringify(spec)).not.toMatch(/secret|volume/i);
    const { data } = await cluster.api('GET', cluster.pathOf('v1', 'ConfigMap', 'default', 'belay'));
    expect(parseConfig(data['belay.yaml'])).toMatchObject({ agents: 0 });
    for (const resourceAttributes of [
      { namespace: 'shop-0', resource: 'secrets', verb: 'get' },
      { namespace: 'default', group: 'apps', resource: 'deployments', verb: 'patch' },
    ]) {
      const review = await cluster.api('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
        spec: { user: 'system:serviceaccount:default:belay', resourceAttributes },
      });
      expect(review.status.allowed).toBe(false);
    }
  });

  test.each(['0933455', '1234e56', '1.10'])(
    'a manifest set to the tag %s renders so with the real kustomize and helm',
    async (tag) => {
      const folder = mkdtempSync(join(tmpdir(), 'belay-render-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      const pod = (image) =>
        `apiVersion: v1\nkind: Pod\nmetadata: { name: shop }\nspec: { containers: [{ name: app, image: "${image}" }] }\n`;
      mkdirSync(join(folder, 'templates'));
      const files = {
        'pod.yaml': pod('shop'),
        'kustomization.yaml': `resources: [pod.yaml]\nimages:\n  - name: shop\n    newName: ${IMAGE}\n    digest: sha256:${'a'.repeat(64)}\n`,
        'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
        'values.yaml': `image:\n  repository: ${IMAGE}\n  tag: old\n`,
        'templates/pod.yaml': pod('{{ .Values.image.repository }}:{{ .Values.image.tag }}'),
      };
      for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
      for (const file of ['kustomization.yaml', 'values.yaml'])
        writeFileSync(
          join(folder, file),
          setImage(readFileSync(join(folder, file)), { file, image: `${IMAGE}:${tag}` }).bytes,
        );
      for (const { stdout } of [await execa(programs.kustomize, ['build', folder]), await helm('template', folder)]) {
        expect(parse(stdout).spec.containers[0].image).toBe(`${IMAGE}:${tag}`);
      }
    },
  );
});
