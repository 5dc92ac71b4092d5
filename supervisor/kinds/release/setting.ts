import type { ServiceConfig } from '../../../domain/config.ts';
import type { Action } from '../../../domain/protocol.ts';
import type { Approval, Reason } from '../../../domain/run.ts';
import { serviceState } from '../../../domain/state.ts';
import { short, some } from '../../../domain/text.ts';
import type { Setting } from '../../gate/kind.ts';
import { doubtsOf } from '../thinking/reason.ts';
import { summarise } from './change.ts';
import type { Facts } from './facts.ts';
import { makingWay } from './neighbours.ts';
import { liveEnvironment } from './prepare.ts';
import { failedProbes } from './probe.ts';

const environmentOf = ({ input }: Action): string | undefined =>
  typeof input.environment === 'string' ? input.environment : undefined;

export function setting(action: Action, facts: Facts, now: number): Setting {
  const name = environmentOf(action);
  const production = name !== undefined && facts.isProduction(name);
  const inspection = facts.detail('inspect', name);
  const { commits, own, files, migrations, judges, unreviewed, pullRequests } = facts.changeFor(name);
  const { hold } = serviceState(facts.state, facts.run.service);

  const concerns: Reason[] = [...doubtsOf(facts.run), ...failedProbes(facts.run)];
  if (hold) concerns.push({ rule: 'after-rollback', why: `${hold.reason}, and this release may still contain it` });
  if (inspection && !inspection.descends) {
    const live = short(inspection.running ?? inspection.rollbackTo);
    concerns.push({
      rule: 'not-a-descendant',
      why: `${short(facts.run.sha)} does not contain ${live}, which is live in ${name}`,
    });
  }

  const watched = [name, liveEnvironment(facts.service as ServiceConfig)];
  return {
    circumstances: {
      environment: {
        name: name ?? '',
        production,
        first: name !== undefined && !(inspection ? inspection.rollbackTo : facts.environment(name).verified[0]),
        drifted: inspection?.drifted ?? false,
        canary:
          facts.run.actions.findLast(
            ({ action, finding }) => action.name === 'canary' && action.input.environment === name && finding?.ok,
          )?.finding?.result ?? '',
      },
      change: {
        files,
        migrations,
        judges,
        unreviewed,
        authors: [...new Set(commits.map(({ author }) => author))],
        merged: (inspection ?? facts.detail('change.read'))?.merged ?? false,
      },
      tests: {
        flaky: facts.task.stages.flatMap(
          (stage) => facts.detail('triage', stage.name)?.suspects.map(({ name }) => name) ?? [],
        ),
      },
    },
    concerns,
    subject: own.join(),
    ...makingWay(action.name, name, facts, now),
    authors: {
      emails: [...new Set(commits.map(({ email }) => email))],
      logins: [...new Set(pullRequests.map(({ author }) => author))],
    },
    leg: production ? `production ${name}` : 'before production',
    baseline: watched.map((each) => each && facts.environment(each).running).join(' '),
  };
}

/** What a person needs in order to decide, all of it recorded by the supervisor. */
export function evidence(covered: Action[], facts: Facts): Approval['evidence'] {
  const environments = [...new Set(covered.flatMap((action) => environmentOf(action) ?? []))];
  const change = facts.changeFor(environments[0]);
  const checks = facts.run.actions.filter(
    ({ action, finding }) => finding?.ok && ['ci.check', 'canary', 'smoke', 'triage', 'watch'].includes(action.name),
  );
  return [
    ['change', summarise(change)],
    [
      'commits',
      some(
        change.commits.map(({ sha, title, author }) => `${short(sha)} ${title} (${author})`),
        5,
      ) || 'none',
    ],
    ...change.pullRequests
      .slice(0, 5)
      .map(({ number, title, author }): [string, string] => ['merged', `#${number} ${title} (${author})`]),
    ...checks.map(({ finding }): [string, string] => ['evidence', finding?.summary ?? '']),
    ...environments.map((name): [string, string] => {
      const { running, verified } = facts.environment(name);
      return [
        name,
        `runs ${short(running)}; ${verified[0] ? `rolls back to ${short(verified[0].sha)}` : 'nothing to fall back on'}`,
      ];
    }),
  ];
}
