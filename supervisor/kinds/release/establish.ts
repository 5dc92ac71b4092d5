import type { ServiceConfig } from '../../../domain/config.ts';
import type { Event } from '../../../domain/events.ts';
import type { ActionRecord } from '../../../domain/run.ts';
import { serviceState } from '../../../domain/state.ts';
import { short } from '../../../domain/text.ts';
import { shaped } from '../../ladder/moves.ts';
import type { Details, Facts, Sighting } from './facts.ts';
import { findingsFrom } from './neighbours.ts';
import { liveEnvironment } from './prepare.ts';
import { eventsOnSight } from './versions.ts';

/** What an action's start or finish makes true of the service, beyond its own run. */
export function establish(record: ActionRecord, facts: Facts): Event[] {
  const { environment } = record.action.input;
  return [
    ...ofService(record, facts),
    ...ofTrust(record, facts),
    ...(typeof environment === 'string' ? findingsFrom(record, environment, facts) : []),
  ];
}

const CHECKS_OF_A_LIVE_VERSION = ['smoke', 'triage', 'watch'];

/** A regression has escaped once production has served it in full. A canary that catches one has done its job. */
function ofTrust({ action, finding }: ActionRecord, facts: Facts): Event[] {
  const { id: run, service, sha, trigger, by, closing } = facts.run;
  if (action.name === 'manifest.check' && finding?.ok)
    return shaped(
      facts.state,
      service,
      'manifest format',
      (finding.detail as Details['manifest.check']).forms.join(', '),
    );
  const environment = String(action.input.environment);
  if (!action.input.environment || !facts.isProduction(environment)) return [];
  const lost = (why: string): Event[] => [{ type: 'trust.lost', service, run, why }];
  if (trigger === 'rollback' && action.name === 'restore' && !finding)
    return lost(`${by} rolled ${short(sha)} back in ${environment}`);
  const { failure, next } = facts.stage(environment);
  const isFailure = finding && failure?.observation === finding;
  if (isFailure && ['deploy', 'confirm'].includes(action.name) && finding.result === 'down')
    return lost(`${environment} stopped answering when ${short(sha)} was deployed`);
  // Failures that the agent walks away from were never shown to be flakes.
  const isAbandoned =
    action.name === 'restore' && !finding && !failure && next === 'triage' && closing?.cause === 'done';
  const hasEscaped =
    isAbandoned || (isFailure && CHECKS_OF_A_LIVE_VERSION.includes(action.name) && finding.result !== 'unexpected');
  return hasEscaped ? lost(`${short(sha)} failed its checks in ${environment}`) : [];
}

function ofService({ action, finding }: ActionRecord, facts: Facts): Event[] {
  const { id: run, service, sha, trigger } = facts.run;
  if (action.name === 'ci.check') return finding?.ok ? supersede(facts) : [];
  if (!facts.service) return [];
  const environment = String(action.input.environment ?? liveEnvironment(facts.service as ServiceConfig));
  const where = { service, environment, run };

  if (!finding) {
    if (action.name === 'deploy') return [{ type: 'environment.deploying', ...where, sha }];
    const isBad =
      action.name === 'restore' &&
      facts.isProduction(environment) &&
      (trigger === 'rollback' || facts.stage(environment).deployed);
    const reason = `${short(sha)} is marked bad since ${run} gave up on it in ${environment}`;
    return isBad ? [{ type: 'service.held', service, run, sha, reason }] : [];
  }

  if (action.name === 'canary' && finding.result === 'rollback' && facts.isProduction(environment)) {
    return [
      {
        type: 'service.held',
        service,
        run,
        sha,
        reason: `${short(sha)} is marked bad since its canary failed in ${environment}`,
      },
    ];
  }
  const restoredTo = action.name === 'restore' && (finding.detail as Details['restore'] | undefined)?.to;
  if (restoredTo) return [{ type: 'environment.restored', ...where, sha: restoredTo }];
  if (
    finding.ok &&
    ['confirm', 'smoke', 'triage', 'watch'].includes(action.name) &&
    facts.stage(environment).next === 'verified'
  ) {
    const first = facts.detail('smoke', environment);
    const trial = facts.detail('triage', environment) ?? first;
    const tests = first && {
      ...first.retried,
      ...Object.fromEntries(trial?.suspects.map(({ name, tally }) => [name, tally]) ?? []),
    };
    const isLast = environment === facts.task.stages.at(-1)?.name;
    const clears =
      isLast && serviceState(facts.state, service).hold && !facts.detail('inspect', environment)?.precedesHold;
    return [
      { type: 'environment.verified', ...where, sha, tests, ran: trial?.ran },
      ...(clears ? [{ type: 'service.cleared' as const, service, run }] : []),
    ];
  }
  if (action.name === 'control')
    return finding.detail ? [{ type: 'environment.tested', ...where, ...(finding.detail as Details['control']) }] : [];
  const events = eventsOnSight(facts.state, where, (finding.detail ?? {}) as Sighting);
  if (action.name === 'deploy' && finding.result === 'moved' && !facts.stage(environment).deployed) {
    events.push({
      type: 'environment.untouched',
      ...where,
      unverified: facts.detail('inspect', environment)?.unverified,
    });
  }
  return events;
}

/** A run that has begun deploying ends first, unless a window or a freeze has stopped it anyway. */
function supersede(facts: Facts): Event[] {
  const { id, sha, service } = facts.run;
  const { active } = serviceState(facts.state, service);
  return (facts.detail('ci.check')?.overtakes ?? []).flatMap((run): Event[] => {
    const other = facts.state.get('run', run);
    if (!other || other.closing || (run === active && other.waiting?.for !== 'window')) return [];
    return [
      {
        type: 'run.closing',
        run,
        cause: 'superseded',
        reason: `${short(sha)} is newer and green (${id})`,
        restore: true,
        supersededBy: id,
      },
    ];
  });
}
