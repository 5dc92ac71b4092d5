import type { Deployment, Forge } from '../../activities/forges/forge.ts';
import { isFinal } from '../../activities/http.ts';
import type { ServiceConfig } from '../../domain/config.ts';
import { InputError } from '../../domain/errors.ts';
import type { Entry } from '../../domain/events.ts';
import { Serial } from '../../domain/serial.ts';
import { codeSpan as code, short } from '../../domain/text.ts';
import { matcher } from '../../policies/judges.ts';
import { Facts } from '../kinds/release/facts.ts';
import { liveEnvironment } from '../kinds/release/prepare.ts';
import type { Supervisor } from '../supervisor.ts';
import type { Report } from '../sweeps/sweep.ts';
import type { RunNews } from './follow.ts';

const MARKER = '<!-- belay -->';
const commenting = new Serial();

/** Tells the forge of deployments, comments on the pull requests of the change, and offers a revert. */
export const reportToForge = (supervisor: Supervisor, report: Report) => async (news: RunNews) => {
  const service = supervisor.config.services.get(news.run.service);
  const forge = service && supervisor.worldOf(service.name).forge;
  if (!service || !forge || service.mode === 'observe') return;
  // A refusal, such as a missing permission, must not hold up the reports behind it. An expired token will be replaced.
  const unlessRefused = (work: Promise<unknown>) =>
    work.catch((error) =>
      isFinal(error) && error.status !== 401
        ? report(`reporting ${news.run.id}: ${error.message}`)
        : Promise.reject(error),
    );

  const isShared = [...supervisor.config.services.values()].some(
    (other) => other !== service && other.repository.url === service.repository.url,
  );
  for (const entry of news.fresh) await unlessRefused(reportDeployments(forge, service, isShared, entry, news));

  const { ended } = news.run;
  if (!ended || ended.status === 'superseded' || !news.fresh.some(({ event }) => event.type === 'run.ended')) return;
  const facts = new Facts(supervisor, news.run, supervisor.ledger);
  await unlessRefused(offerRevert(forge, facts, news));
  const revert = news.posted('revert');
  const line = `- **${service.name}** ${code(short(news.run.sha))} is **${ended.status}**: ${code(ended.reason)}${revert ? ` Revert: ${revert}` : ''}`;
  for (const { number } of (await releaseBehind(facts, supervisor)).changeFor().pullRequests) {
    const comment = () => commenting.run(() => setLine(forge, number, service.name, line, news.signal)).then(() => '');
    await unlessRefused(news.once(`comment ${number} ${news.run.closings}`, comment));
  }
};

/** A person's rollback has no change of its own: it is about the release that it undoes. */
async function releaseBehind(facts: Facts, supervisor: Supervisor): Promise<Facts> {
  const { kind, service, sha } = facts.run;
  const earlier =
    kind === 'rollback'
      ? (await supervisor.ledger.history.runs({ service, sha })).find(({ trigger }) => trigger !== 'rollback')
      : undefined;
  const run = earlier && (await supervisor.ledger.run(earlier.id));
  return run ? new Facts(supervisor, run, supervisor.ledger) : facts;
}

async function reportDeployments(
  forge: Forge,
  service: ServiceConfig,
  isShared: boolean,
  { seq, event }: Entry,
  news: RunNews,
) {
  const { run, once, posted, signal } = news;
  for (const { name, production, url } of service.environments) {
    const environment = isShared ? `${service.name}-${name}` : name;
    // Opening one is recorded apart, so that a status that must be sent again does not open another.
    const send = async (key: string, sha: string, state: Deployment['state'], description: string) => {
      const deployment = { sha, environment, production, url, state, description };
      const ref = await once(key, () => forge.openDeployment(deployment, signal));
      await once(`${key} ${seq}`, () => forge.reportDeployment(deployment, ref, signal).then(() => ''));
    };
    const begun = posted(`deployment ${name}`);
    const conclude = (state: Deployment['state'], description: string) =>
      send(`deployment ${name}`, run.sha, state, description);
    const isVerified = news.entries.some(
      (each) => each.event.type === 'environment.verified' && each.event.environment === name,
    );

    if (event.type === 'run.ended' && begun && !isVerified)
      await conclude('failure', `${event.status}: ${event.reason}`);
    if (!('environment' in event) || event.environment !== name) continue;
    if (event.type === 'environment.deploying') await conclude('in_progress', `Deploying (${run.id})`);
    if (event.type === 'environment.verified') await conclude('success', `Verified (${run.id})`);
    if (event.type === 'environment.restored')
      await send(`restored ${name} ${seq}`, event.sha, 'success', `Rolled back from ${short(run.sha)}`);
  }
}

/** One comment on each pull request, with a line for each service. */
async function setLine(
  forge: Forge,
  pullRequest: number,
  service: string,
  line: string,
  signal: AbortSignal,
): Promise<void> {
  const own = (await forge.comments(pullRequest, signal)).find(({ body }) => body.startsWith(MARKER));
  const others = (own?.body ?? '')
    .split(/\r?\n/)
    .filter((each) => each.startsWith('- **') && !each.startsWith(`- **${service}**`));
  await forge.comment(pullRequest, [MARKER, ...[...others, line].sort()].join('\n'), own?.id, signal);
}

/** The branch still holds the commit that was taken out of production. A person merges the revert, or does not. */
async function offerRevert(forge: Forge, facts: Facts, { run, entries, once, signal }: RunNews): Promise<void> {
  const isHeld = entries.some(({ event }) => event.type === 'service.held');
  const good = isHeld
    ? (Object.values(run.restoreTo ?? {})[0] ??
      facts.detail('inspect', liveEnvironment(facts.service as ServiceConfig))?.rollbackTo)
    : undefined;
  const { source, sites, pushRevert } = facts.world;
  if (
    !good ||
    run.ended?.status !== 'rolled-back' ||
    !pushRevert ||
    !(await source.isAncestor(run.sha, await source.head(signal), signal))
  )
    return;

  await once('revert', async () => {
    const isOurs = matcher(facts.service?.paths ?? ['**']);
    const files = (await source.changedFiles(good, run.sha, signal)).filter(
      (file) => isOurs(file) && !sites.some(({ manifest }) => manifest?.path === file),
    );
    const title = `Revert ${run.service} to ${short(good)}`;
    const head = `belay/revert-${run.service}-${short(run.sha)}`;
    const obstacle = await pushRevert({ good, bad: run.sha, files, title, branch: head }, signal).then(
      (isPushed) => !isPushed && 'later commits are in the way',
      (error) => (error instanceof InputError ? error.message : Promise.reject(error)),
    );
    if (obstacle) return `none, since ${obstacle}`;
    const body = `${code(short(run.sha))} was rolled back in production: ${code(run.ended?.reason ?? '')}\n\nMerging this takes the change out of the branch too.`;
    return forge.openPullRequest({ head, title, body }, signal);
  });
}
