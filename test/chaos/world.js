// A monorepo on a forge, whose targets, CI and smoke tests each keep a log of their own.
import { REPOSITORY, WEBHOOK_SECRET } from '../support/github.js';
import { serve } from '../support/servers.js';

const noted = (log) => `echo "$BELAY_SHA $BELAY_ACTION_ID $(date +%s%3N)" >> "$W/{service}.${log}"`;
const unless = (fate) => `! grep -qs "^${fate} " services/{service}/fate`;

/** A deploy is the one line that it appends, so a kill cannot part the effect from its record. */
const target = {
  kind: 'command',
  deploy: `${unless('undeployable')} && sleep 0.03 && ${noted('{environment}')} && sleep 0.03`,
  version: 'tail -n 1 "$W/{service}.{environment}" | cut -c 1-40',
  env: ['W'],
};
const smoke = { run: `${unless('bad-in-{environment}')} && ${noted('{environment}.passed')}`, env: ['W'] };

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
  for (const service of services) {
    project.write(`${service}.ci`);
    for (const log of ['staging', 'production'].flatMap((name) => [name, `${name}.passed`]))
      project.write(`${service}.${log}`, `${project.first} initial 0\n`);
  }
  const manifest = { path: 'deploy/{environment}.yaml' };
  const defaults = {
    repository: { url: '../shop.git', poll: '3s' },
    forge: { kind: 'github', url: forge.url, repository: REPOSITORY, token: 'stand-in', webhookSecret: WEBHOOK_SECRET },
    ci: { run: `${unless('red')} && ${noted('ci')}`, env: ['W'] },
    paths: 'services/{service}',
    deadlines: { settle: '100ms' },
    environments: ['staging', 'production'].map((name) => ({ name, target, smoke })),
  };
  // One service has manifests, and every other one stays at hitl.
  const own = (index) => ({
    autonomy: index % 2 ? 'hitl' : 'on-rails',
    ...(index === 0 && {
      image: 'registry.example.com/shop:{sha}',
      environments: defaults.environments.map((environment) => ({ ...environment, manifest })),
    }),
  });
  const settings = {
    temporal: { address: temporal.address },
    defaults,
    services: Object.fromEntries(services.map((name, index) => [name, own(index)])),
  };
  project.configure({ settings });
}
