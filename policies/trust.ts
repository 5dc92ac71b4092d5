import { type Config, LEVELS, type Level } from '../domain/config.ts';
import type { ServiceState } from '../domain/state.ts';
import { count } from '../domain/text.ts';
import type { TrustView } from '../domain/views.ts';

export interface Standing {
  configured: Level;
  required: Config['trust'];
  record: number;
  evals: ServiceState['evals'];
  fingerprint: string;
  /** Commands are isolated, or the owner has accepted that they are not. */
  contained: boolean;
}

export type Trust = Omit<TrustView, 'service'>;

const RUNGS: Record<Level, number> = { hitl: 1, 'on-rails': 2, afk: 4 };
const EVALS_LACK = {
  'never run': 'the evals have not been run (run `belay eval`)',
  outdated: 'the evals have not passed since the agent, policy or pipeline changed (run `belay eval`)',
  failed: 'the evals failed (`belay eval` shows which)',
};

export const lower = (a: Level, b: Level): Level => (LEVELS.indexOf(a) < LEVELS.indexOf(b) ? a : b);

export function trustOf(standing: Standing): Trust {
  const { configured, required, record } = standing;
  const evals = evalsStatus(standing);
  const lacking = (level: Level): string[] => {
    if (level === 'hitl') return [];
    // A record that is enough for afk is enough for the level below it.
    const needed = Math.min(required[level].releases, required.afk.releases);
    return [
      evals !== 'passed' && EVALS_LACK[evals],
      record < needed && `the record is ${record} of the ${count(needed, 'clean release')} that ${level} needs`,
      level === 'afk' && !standing.contained && 'commands cannot be isolated here (accept that with `isolation: none`)',
    ].filter((lack) => lack !== false);
  };
  const earned = LEVELS.findLast((level) => lacking(level).length === 0) ?? 'hitl';
  const effective = lower(configured, earned);
  const next = LEVELS[LEVELS.indexOf(effective) + 1];
  const lacks = next && effective !== configured ? lacking(next) : [];
  return { configured, earned, effective, rung: RUNGS[effective], record, evals, lacks };
}

function evalsStatus({ evals, fingerprint }: Standing): Trust['evals'] {
  if (!evals) return 'never run';
  if (evals.fingerprint !== fingerprint) return 'outdated';
  return evals.failed === 0 && evals.passed > 0 ? 'passed' : 'failed';
}
