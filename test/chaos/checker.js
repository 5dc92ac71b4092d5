// Holds the targets' own logs against the ledger's rows. It shares no code with Belay.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';

const ENVIRONMENTS = ['staging', 'production'];

/** What the world wrote down, and what the ledger did. */
export function readAccounts(project, services) {
  const linesOf = (name) =>
    readFileSync(project.inWorld(name), 'utf8')
      .trim()
      .split('\n')
      .filter(Boolean)
      .map((line) => line.split(' '));
  const acts = services.flatMap((service) =>
    ['ci', 'weights', ...ENVIRONMENTS.flatMap((name) => [name, `${name}.passed`])].flatMap((log) =>
      linesOf(`${service}.${log}`).map(([sha, action, at, weight]) => ({
        service,
        log,
        sha,
        action,
        at: Number(at),
        weight: Number(weight),
      })),
    ),
  );
  const db = new Sqlite(join(project.folder, '.belay/ledger.db'), { readonly: true });
  const rows = db.prepare('select at, body from events order by seq').all();
  db.close();
  return { acts, events: rows.map(({ at, body }) => ({ ...JSON.parse(body), at })) };
}

const runOf = (action) => action.split('/')[0];
const isAgents = (action) => /\/\d+$/.test(action);

/** `halts` are those that were acknowledged, each with when it was, and when a resume was first sent. */
export function check({ acts, events }, halts) {
  const problems = [];
  const ofType = (type) => events.filter((event) => event.type === type);
  const started = new Map(ofType('action.started').map((event) => [event.id, event]));
  const admitted = new Map(ofType('run.admitted').map((event) => [event.run, event]));
  const ended = new Map(ofType('run.ended').map((event) => [event.run, event]));
  const logs = new Map();
  for (const act of acts)
    logs.set(`${act.service}.${act.log}`, [...(logs.get(`${act.service}.${act.log}`) ?? []), act]);
  const had = ({ service, sha, at }, log) =>
    logs.get(`${service}.${log}`)?.some((act) => act.sha === sha && act.at <= at);

  const deploys = acts.filter(({ log, action }) => ENVIRONMENTS.includes(log) && action !== 'initial');
  const seen = new Set();
  for (const deploy of deploys) {
    const { action, sha, log, at } = deploy;
    if (!(started.get(action)?.at <= at)) problems.push(`unrecorded: ${action}`);
    if (seen.has(action)) problems.push(`doubled: ${action}`);
    seen.add(action);
    const evidence = isAgents(action) ? ['ci', ...(log === 'production' ? ['staging.passed'] : [])] : [`${log}.passed`];
    for (const needed of evidence)
      if (!had(deploy, needed)) problems.push(`without evidence: ${action} put ${sha} in ${log} with no ${needed}`);
  }

  for (const { scope, at, until } of halts) {
    const isInScope = ({ service, action }) => scope.all || scope.service === service || scope.run === runOf(action);
    for (const act of acts)
      if (isAgents(act.action) && isInScope(act) && act.at > at && act.at < until)
        problems.push(`after a halt: ${act.action}`);
  }

  const paged = new Set(ofType('message.queued').flatMap(({ notice }) => (notice.page ? notice.run : [])));
  for (const { service, log, action, sha, at } of deploys.filter(({ action }) => isAgents(action))) {
    const run = runOf(action);
    const last = logs.get(`${service}.${log}`).findLast((act) => runOf(act.action) === run);
    const { status, reason, at: endedAt } = ended.get(run) ?? {};
    const isVerified = had({ service, sha: last.sha, at: endedAt }, `${log}.passed`);
    const isTold = paged.has(run) || (status === 'halted' && reason.includes(`${log} runs ${sha.slice(0, 7)}`));
    if (!isVerified && !isTold) problems.push(`left unverified: ${run} in ${log}`);
    const between = deploys.find(
      (other) => other.service === service && runOf(other.action) !== run && other.at > at && other.at < last.at,
    );
    if (between) problems.push(`interleaved: ${between.action} with ${run}`);
  }

  for (const shift of acts.filter(({ log }) => log === 'weights')) {
    const { service, action, at, weight } = shift;
    if (!(started.get(action)?.at <= at)) problems.push(`unrecorded: ${action}`);
    if (weight === 0) continue;
    if (!had(shift, 'ci') || !had(shift, 'staging.passed'))
      problems.push(`without evidence: ${action} gave it traffic`);
    const endedAt = events.find(
      (event) => event.type === 'run.ended' && event.run === runOf(action) && event.at >= at,
    )?.at;
    const last = logs.get(`${service}.weights`).findLast((act) => act.at <= endedAt);
    if (last?.weight !== 0 && !paged.has(runOf(action))) problems.push(`a canary left with traffic: ${action}`);
  }

  const approvals = new Map(ofType('approval.decided').map((event) => [event.id, event]));
  const used = new Set();
  for (const { id, run, effect, permit, action, at } of started.values()) {
    if (effect !== 'change' || (permit?.level !== 'hitl' && !permit?.approval)) continue;
    const answer = approvals.get(permit.approval?.id);
    const use = `${answer?.id} ${JSON.stringify(action)}`;
    if (!answer?.approved || answer.run !== run || answer.at > at || used.has(use)) problems.push(`unapproved: ${id}`);
    used.add(use);
  }

  const commits = new Set();
  for (const { run, service, sha, trigger } of admitted.values()) {
    const last = events.findLast((event) => event.run === run && event.type.startsWith('run.'));
    if (last.type !== 'run.ended') problems.push(`left open: ${run}`);
    if (trigger === 'merge' && commits.has(service + sha)) problems.push(`a second run: ${run}`);
    commits.add(service + sha);
    if (ended.get(run)?.status === 'released' && !had({ service, sha, at: ended.get(run).at }, 'production.passed'))
      problems.push(`released, and never passed in production: ${run}`);
  }
  return problems;
}
