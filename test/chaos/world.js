// A monorepo on a forge, whose targets, CI and smoke tests each keep a log of their own.
import { REPOSITORY, WEBHOOK_SECRET } from '../support/github.js';
import { IMAGE } from '../support/project.js';
import { serve } from '../support/servers.js';

const NOW = '$(date +%s%3N)';
const noted = (log) => `echo "$BELAY_SHA $BELAY_ACTION_ID ${NOW} $BELAY_WEIGHT" >> "$W/{service}.${log}"`;
const unless = (fate) => `! grep -qs "^${fate} " services/{service}/fate`;

/** A deploy is the one line that it appends, so a kill cannot part the effect from its record. */
const target = {
  kind: 'command',
  deploy: `${unless('undeployable')} && sleep 0.03 && ${noted('{environment}')} && sleep 0.03`,
  version: 'tail -n 1 "$W/{service}.{environment}" | cut -c 1-40',
  env: ['W'],
};
const smoke = { run: `${unless('bad-in-{environment}')} && ${noted('{environment}.passed')}`, env: ['W'] };

/** One test fails its first try on every commit, so each release goes through triage. */
const flakySmoke = {
  run: `mkdir "$W/tried.{service}.$BELAY_SHA" && login='<failure/>'; ${smoke.run} || cart='<failure/>'
    echo "<testsuite><testcase name='login'>$login</testcase><testcase name='cart'>$cart</testcase></testsuite>" > out.xml
    test -z "$login$cart"`,
  junit: 'out.xml',
  env: ['W'],
};

/** Each version serves 50 requests a millisecond, and a bad one fails nearly all. */
const canary = {
  counts: `n=$((${NOW} * 50)); ${unless('bad-in-production')} && failed=0 || failed=$((n * 9 / 10))
    echo stable_requests=$n stable_errors=0 canary_requests=$n canary_errors=$failed`,
  every: '200ms',
  bake: '500ms',
  steps: [5, 25],
};

export const FATES = { good: 76, red: 6, 'bad-in-staging': 10, 'bad-in-production': 5, undeployable: 3 };

/** It links every commit to a pull request, and takes whatever it is told. */
export const forgeStandIn = () =>
  serve(({ method, url }) => {
    const pull = { number: 1, title: 'A change', user: { login: 'octocat' }, base: { ref: 'main' } };
    if (method !== 'GET') return [201, { id: 1 }];
    return [200, url.pathname.endsWith('/pulls') ? [{ ...pull, merged_at: '2027-01-01T00:00:00Z', html_url: '' }] : []];
  });

export function stockWorld(project, services, { forge, temporal }) {
  project.env.W = project.world;
  const manifests = services.flatMap((service) =>
    ['staging', 'production'].map((name) => `deploy/${service}.${name}.yaml`),
  );
  project.merge(Object.fromEntries(manifests.map((path) => [path, `image: ${IMAGE}:initial\n`])));
  for (const service of services) {
    for (const log of ['ci', 'weights']) project.write(`${service}.${log}`);
    for (const log of ['staging', 'production'].flatMap((name) => [name, `${name}.passed`]))
      project.write(`${service}.${log}`, `${project.first} initial 0\n`);
  }
  const manifest = { path: 'deploy/{service}.{environment}.yaml' };
  const defaults = {
    repository: { url: '../shop.git', poll: '3s' },
    forge: { kind: 'github', url: forge.url, repository: REPOSITORY, token: 'stand-in', webhookSecret: WEBHOOK_SECRET },
    ci: { run: `${unless('red')} && ${noted('ci')}`, env: ['W'] },
    paths: 'services/{service}',
    deadlines: { settle: '100ms' },
    environments: ['staging', 'production'].map((name) => ({ name, target, smoke })),
  };
  const [staging, production] = defaults.environments;
  const variants = [
    {
      image: `${IMAGE}:{sha}`,
      environments: [
        { ...staging, manifest },
        { ...production, manifest },
      ],
    },
    { environments: [{ ...staging, smoke: flakySmoke }, production] },
    { environments: [staging, { ...production, canary, target: { ...target, shift: noted('weights') } }] },
  ];
  // Each variant has one service at either level, if there are services enough.
  const own = (index) => ({ autonomy: index % 2 ? 'hitl' : 'on-rails', ...(index < 6 && variants[index % 3]) });
  const settings = {
    temporal: { address: temporal.address },
    defaults,
    services: Object.fromEntries(services.map((name, index) => [name, own(index)])),
  };
  project.configure({ settings });
}
