import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { fleetSettings, namesOf, stock } from '../support/fleet.js';
import { eventually } from '../support/processes.js';
import { serve } from '../support/servers.js';
import { describeWithTemporal, receiver, scratchProject, start } from '../support/start.js';

describeWithTemporal('people', () => {
  test('tokens carry roles and can be revoked; a rule can want two approvers, neither the author', async () => {
    const people = {
      author: { roles: ['approve'], email: 'DEV@example.com' },
      first: { roles: ['approve'], email: 'first@example.com' },
      second: { roles: ['approve'], email: 'second@example.com' },
      nameless: { roles: ['approve'] },
      viewer: { roles: 'view' },
    };
    const rules = [
      {
        name: 'four-eyes',
        when: "environment.production && action.effect == 'change'",
        then: 'ask',
        approvers: 2,
        notAuthor: true,
      },
    ];
    const project = await start({ settings: { people }, policy: { rules } });
    const tokens = {};
    for (const person of Object.keys(people)) tokens[person] = await project.api('/tokens', { person });
    const as = async (name, ...args) => {
      project.env.BELAY_TOKEN = tokens[name].token;
      const { stdout, stderr } = await project.belay(...args);
      project.env.BELAY_TOKEN = '';
      return stdout + stderr;
    };
    const sha = project.merge();
    const { id } = await project.approval();

    expect(await as('viewer', 'approve', id)).toContain('approve role');
    for (const args of [
      ['release'],
      ['resume', '--all'],
      ['halt', '--all', '--restore'],
      ['adopt', '--service', 'shop'],
    ])
      expect(await as('first', ...args)).toContain('operate role');
    expect(await as('first', 'token', 'create', 'second')).toContain('Only the owner');
    expect(await as('author', 'approve', id)).toContain('wrote part of this change');
    expect(await as('nameless', 'approve', id)).toContain('gives no `email`');
    expect(await as('first', 'approve', id)).toContain('1 more approver');
    expect(await as('first', 'approve', id)).toContain('someone else too');
    expect(project.running('production')).toBe(project.first);
    await as('second', 'approve', id);
    const run = await project.ended(sha);
    expect(await as('viewer', 'show', run.id)).toContain('approved by first and second');

    expect(await as('viewer', 'halt', '--all')).toContain('Halted');
    await project.belay('token', 'revoke', tokens.viewer.id);
    expect(await as('viewer', 'status')).toContain('not valid');
    expect(await project.json('token', 'list')).toHaveLength(4);
    expect(readFileSync(join(project.folder, '.belay/ledger.db-wal')).includes(tokens.first.token)).toBe(false);
  });
});

describeWithTemporal('freezes, paging and monitoring', () => {
  test('a freeze holds production until a person breaks the glass, which pages until it is accepted', async () => {
    const pager = Object.assign(await receiver(), { down: true });
    const day = (offset) => new Date(Date.now() + offset * 86_400_000).toISOString().slice(0, 10);
    const policy = { freezes: [{ name: 'sale', from: day(-2), to: day(2), zone: 'Asia/Tokyo', why: 'the big sale' }] };
    const notify = { pagerduty: { routingKey: '${KEY}', url: pager.url } };
    const project = await start({ env: { KEY: 'k'.repeat(32) }, settings: { notify }, policy });
    const isFrozen = (sha) =>
      eventually('the freeze', async () => (await project.runOf(sha)).reason.includes('the big sale'));

    const older = project.merge();
    await isFrozen(older);
    const fix = project.merge();
    await isFrozen(fix);
    expect(await project.ended(older)).toMatchObject({ status: 'superseded' });
    expect(project.running('production')).toBe(project.first);
    expect((await project.belay('plan')).stdout).toContain('waits: the freeze sale');

    expect((await project.belay('release', '--break-glass', ' ')).code).toBe(2);
    const { code, stderr } = await project.belay('release', '--break-glass', 'checkout is down', '--wait');
    expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining('broke the glass') });
    pager.down = false;
    await eventually('the page', () => pager.received.length > 0);
    const payload = {
      severity: 'critical',
      source: 'belay',
      summary: expect.stringMatching(/BREAK GLASS.*checkout is down/),
    };
    expect(pager.received).toMatchObject([
      { routing_key: 'k'.repeat(32), event_action: 'trigger', dedup_key: expect.any(String), payload },
    ]);
    await isFrozen(project.merge());
  });

  test('one trace covers a run in both processes; metrics count it; the heartbeat stops with health', async () => {
    const collector = await receiver();
    let beats = 0;
    const monitor = await serve(() => [200, String(beats++)]);
    onTestFinished(monitor.close);
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' };
    const project = await start({ env, settings: { notify: { heartbeat: { url: monitor.url, every: '50ms' } } } });
    await project.ended(project.merge());

    const spans = () =>
      collector.received.flatMap(({ resourceSpans }) =>
        resourceSpans.flatMap(({ resource, scopeSpans }) =>
          scopeSpans[0].spans.map((span) => ({ ...span, from: resource.attributes[0].value.stringValue })),
        ),
      );
    const root = await eventually('the root span', () => spans().find(({ name }) => name === 'release shop'));
    const namesFrom = (from) => [
      ...new Set(
        spans()
          .filter((span) => span.from === from)
          .map(({ name }) => name),
      ),
    ];
    expect(namesFrom('belay-agent').sort()).toEqual(['act', 'decide', 'observe', 'plan', 'reflect']);
    expect(namesFrom('belay-supervisor')).toEqual(expect.arrayContaining(['ci.check', 'deploy', 'smoke']));
    expect(
      spans().filter(({ traceId, parentSpanId }) => traceId !== root.traceId || parentSpanId !== root.spanId),
    ).toEqual([root]);
    expect(new Set(spans().map(({ spanId }) => spanId)).size).toBe(spans().length);
    expect(await (await fetch(`${project.url}/metrics`)).text()).toContain(
      'belay_runs_total{service="shop",status="released"} 1',
    );

    expect((await fetch(`${project.url}/healthz`)).status).toBe(200);
    expect(beats).toBeGreaterThan(0);
    rmSync(project.origin, { recursive: true });
    await eventually('ill health', async () => (await fetch(`${project.url}/healthz`)).status === 503);
    await setTimeout(200);
    const last = beats;
    await setTimeout(300);
    expect(beats).toBe(last);
  });
});

describeWithTemporal('init and doctor', () => {
  test('from init to a first approved release, in a clone', async () => {
    const project = scratchProject();
    project.git('remote', 'set-url', 'origin', relative(project.clone, project.origin));
    project.folder = join(project.clone, 'ops');
    mkdirSync(project.folder);
    expect((await project.belay('init')).code).toBe(0);
    expect(await project.belay('init')).toMatchObject({ code: 2, stderr: expect.stringContaining('exists already') });
    project.hook('version', '[ "$BELAY_ENVIRONMENT" = staging ] || { echo "no route" >&2; exit 1; }');
    expect(await project.belay('doctor')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/✓ +shop: staging[\s\S]*✗ +shop: production.*no route/),
    });
    expect(join(project.folder, '.belay')).not.toSatisfy(existsSync);

    project.hook('version');
    await project.up();
    writeFileSync(join(project.clone, '.git/info/exclude'), 'belay.*\npolicy.yaml');
    expect(await project.approveAll(project.merge())).toMatchObject({
      status: 'released',
      rules: [['hitl'], ['hitl']],
    });
  });

  test('doctor checks each service of a fleet in a clean checkout, with its scripts, paths and registry', async () => {
    const registry = await serve(({ url, headers }) => {
      if (headers.authorization !== `Basic ${btoa('robot:a-password')}`) return [401, ''];
      return [url.pathname.includes('/service1/') ? 200 : 404, ''];
    });
    onTestFinished(registry.close);
    const signedIn = (password) => ({ registry: { url: registry.url, username: 'robot', password } });
    const names = namesOf(21);
    const services = {
      service1: signedIn('a-password'),
      service2: signedIn('a-password'),
      service3: signedIn('an-old-password'),
      service7: { ci: './check' },
    };
    const settings = fleetSettings(names, { services, version: 'mkdir litter || exit 9' });
    const project = stock(scratchProject({ settings, files: { check: 'true', 'services/service1/app': '' } }), names);
    project.setRunning('service20.production', 'v2');
    const found = await project.json('doctor');
    expect(found.filter(({ ok }) => !ok)).toMatchObject([
      { what: 'service3: registry', says: expect.stringContaining('it answers 401') },
      { what: 'service7: commands', says: expect.stringContaining('not executable') },
      { what: 'service20: production', says: expect.stringContaining('"v2"') },
    ]);
    expect(Object.fromEntries(found.map(({ what, says }) => [what, says]))).toMatchObject({
      'service1: repository': expect.stringMatching(/^main is at \w+$/),
      'service1: registry': expect.stringMatching(/^it has .*service1:/),
      'service2: repository': expect.stringContaining('no file there matches `paths`'),
      'service2: registry': expect.stringMatching(/has no .*service2:\w+ yet$/),
    });
  });

  test('doctor finds that a manifest could not be pushed, and pushes nothing', async () => {
    const project = scratchProject();
    const manifests = async () => (await project.json('doctor')).find(({ what }) => what === 'shop: manifests');
    expect(await manifests()).toMatchObject({ ok: true });
    expect(project.git('-C', project.origin, 'for-each-ref', '--format=%(refname)')).toBe('refs/heads/main');
    Object.assign(project.env, {
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: `url.${project.inWorld('shut')}.pushInsteadOf`,
      GIT_CONFIG_VALUE_0: project.origin,
    });
    expect(await manifests()).toMatchObject({ ok: false, says: expect.stringContaining('git push failed') });
  });

  test('an install whose SQLite cannot be loaded says how to mend it', async () => {
    const project = scratchProject({ env: { NODE_OPTIONS: '--no-addons' } });
    expect(await project.belay('restore', 'belay.yaml')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--allow-scripts'),
    });
  });

  test("init reads a GitHub repository's workflows, and writes no token", async () => {
    const project = scratchProject({
      files: {
        '.github/workflows/ci.yml':
          'on: [push]\njobs: { build: {}, test: { name: Unit tests }, nightly: { if: false }, lint: { strategy: { matrix: { node: [20, 22] } } } }',
        '.github/workflows/image.yml': 'on: { push: { tags: [v*] } }\njobs: { image: {} }',
        'deploy/production.yaml': 'image: ghcr.io/team/shop:1\nsidecar: { image: proxy }\n',
        'deploy/staging.yaml': 'nothing: here\n',
        '.github/workflows/deploy.yml':
          'on: { workflow_dispatch: { inputs: { sha: {}, target_env: {} } } }\njobs: { go: {} }',
      },
    });
    project.folder = project.clone;
    project.git('remote', 'set-url', 'origin', 'https://ghp_secret@github.com/team/shop.git');
    expect((await project.belay('init')).stdout).toMatch(/GITHUB_TOKEN[\s\S]*checks of nightly/);
    const { shop } = parse(readFileSync(join(project.clone, 'belay.yaml'), 'utf8')).services;
    expect(shop).toMatchObject({
      repository: { url: 'https://github.com/team/shop.git' },
      ci: { checks: ['build', 'Unit tests', 'lint (20)', 'lint (22)'] },
      image: 'ghcr.io/team/shop:{sha}',
      environments: [{}, { manifest: { path: 'deploy/production.yaml' } }],
    });
    expect(shop.environments[1].target).toMatchObject({
      kind: 'github-actions',
      inputs: { sha: '{sha}', target_env: '{environment}' },
    });
  });
});
