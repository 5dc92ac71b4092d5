// What the HTTP API returns of the ladder and the review, and the words that every surface uses for it.
import type { Level } from './config.ts';
import { creditOf, type Decision, type Drill, type Move, type Rung, type Standing } from './standing.ts';
import { count, formatDuration } from './text.ts';

export interface Trust {
  configured: Level;
  earned: Level;
  effective: Level;
  rung: Rung;
  record: number;
  agreed: number;
  /** The failure rate that the record rules out at 95% confidence. */
  bound: number;
  evals: 'passed' | 'failed' | 'outdated' | 'never run';
  /** What stands between this rung and the next. */
  lacks: string[];
}

export interface TrustView extends Trust {
  service: string;
  mode: 'release' | 'observe';
  lastEvals?: Omit<NonNullable<Standing['evals']>, 'fingerprint'>;
  lastDrill?: Drill;
  moves: Move[];
}

export interface ReviewView {
  /** Routine and hard ones mixed, with nothing to tell them apart but what happened. */
  decisions: (Omit<Decision, 'isRoutine' | 'isOwed'> & { service: string; isOverdue: boolean })[];
  /** How many come after this page. */
  later: number;
  unlisted: number;
  teams: { team: string; answers: number; opened: number; stamps: number; medianMs: number }[];
}

export const decisionLine = ({
  run,
  title,
  status,
  reason,
  dispute,
  isOverdue,
}: ReviewView['decisions'][number]): string =>
  `${run} "${title}" was ${status}${isOverdue ? ' (review overdue)' : ''}: ${reason}${dispute ? `\n${dispute.by} disagrees${dispute.comment ? `: ${dispute.comment}` : ''}` : ''}`;

export const teamLine = ({ team, answers, opened, stamps, medianMs }: ReviewView['teams'][number]): string =>
  `Review depth, ${team}: ${count(answers, 'answer')}, ${opened} with the evidence opened, ${count(stamps, 'rubber stamp')}, median ${formatDuration(medianMs)}.`;

const boundInWords = ({ record, bound, service }: TrustView): string =>
  record === 0
    ? `no ${creditOf(service)} yet`
    : `${count(record, creditOf(service))} in a row: a failure rate under ${Math.ceil(bound * 1000) / 10}% at 95% confidence`;

export const recordInWords = (view: TrustView): string =>
  `${boundInWords(view)}${view.agreed > 0 ? `; ${view.agreed} observed in agreement` : ''}`;
