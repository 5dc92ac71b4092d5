// Deploy windows and freezes. Times are compared as the zone's own clock shows them, so summer time needs no arithmetic.
import { z } from 'zod';
import type { Reason } from '../domain/run.ts';
import { keys, listOf, name, refuse, text, timeOfDay, zone } from '../domain/schema-parts.ts';
import { localTime } from '../domain/text.ts';
import { type Condition, condition, type PolicyFacts } from './conditions.ts';

export interface Period {
  is: 'window' | 'freeze';
  name: string;
  description: string;
  when: Condition;
  contains(at: number): boolean;
}

export type Closure = Reason & { checkInMs: number };

const MINUTE_MS = 60_000;
const LOOK_AHEAD_MINUTES = 10;
const DAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];

/** A day alone means from its start, or to its end. */
const moment = (defaultTime: string) =>
  z.coerce.string().transform((written, context) => {
    const [, day = '', time = defaultTime] =
      /^(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):[0-5]\d)(?::00)?)?$/.exec(written.trim()) ?? [];
    const exists = new Date(`${day}T00:00Z`).toJSON()?.startsWith(day);
    return exists ? `${day} ${time}` : refuse(context, 'must be a date such as 2027-12-24, or 2027-12-24 18:00.');
  });

/** `mon`, `Friday` or `mon-fri`. */
const days = text.transform((written, context) => {
  const ends = written
    .toLowerCase()
    .split(/\s*-\s*/)
    .map((day) => DAYS.findIndex((each) => day.length >= 3 && each.startsWith(day)));
  const [first = -1, last = first] = ends;
  if (ends.length > 2 || ends.includes(-1))
    return refuse(context, 'must be a day such as mon, or a range such as mon-fri.');
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
});

const shared = { name, zone, when: condition.prefault('environment.production') };

export const Window = keys({
  ...shared,
  days: listOf(days).prefault('sun-sat'),
  from: timeOfDay.prefault('00:00'),
  to: timeOfDay.prefault('24:00'),
})
  .refine(({ from, to, days }) => from !== to && days.length > 0, 'never opens. Give it days, and two different times.')
  .transform(({ name, zone, when, days, from, to }): Period => {
    const open = days.flat();
    return {
      is: 'window',
      name,
      when,
      description: `${name} (${open.map((day) => DAYS[day]?.slice(0, 3)).join(' ')}, ${from} to ${to} ${zone})`,
      contains(at) {
        const [date, time = ''] = localTime(at, zone).split(' ');
        const day = new Date(`${date}T00:00Z`).getUTCDay();
        if (from < to) return open.includes(day) && time >= from && time < to;
        // A window over midnight belongs to the day on which it opens.
        return (open.includes(day) && time >= from) || (open.includes((day + 6) % 7) && time < to);
      },
    };
  });

export const Freeze = keys({ ...shared, from: moment('00:00'), to: moment('24:00'), why: text.optional() })
  .refine(({ from, to }) => from < to, 'ends before it starts. Correct `from` or `to`.')
  .transform(
    ({ name, zone, when, from, to, why }): Period => ({
      is: 'freeze',
      name,
      when,
      description: `${name} lasts until ${to} ${zone}${why ? `: ${why}` : ''}`,
      contains: (at) => localTime(at, zone) >= from && localTime(at, zone) < to,
    }),
  );

/** Why a change must wait: a freeze is on, or there are windows and none is open. */
export function closureAt(calendar: Period[], facts: PolicyFacts): Closure | undefined {
  // When in doubt a freeze applies, and a window applies and is shut.
  const applying = calendar
    .map((period) => ({ ...period, holds: period.when.holds(facts) }))
    .filter(({ holds }) => holds);
  const windows = applying.filter(({ is }) => is === 'window');
  const reasonAt = (at: number): Reason | undefined => {
    const freeze = applying.find(({ is, contains }) => is === 'freeze' && contains(at));
    if (freeze) return { rule: freeze.name, why: `the freeze ${freeze.description}` };
    if (windows.length === 0 || windows.some(({ holds, contains }) => holds === true && contains(at))) return undefined;
    return {
      rule: 'windows',
      why: `it is outside the deploy window ${windows.map(({ description }) => description).join(' and ')}`,
    };
  };

  const now = facts.now.getTime();
  const reason = reasonAt(now);
  if (!reason) return undefined;
  let checkInMs = MINUTE_MS - (now % MINUTE_MS);
  while (checkInMs < LOOK_AHEAD_MINUTES * MINUTE_MS && reasonAt(now + checkInMs)) checkInMs += MINUTE_MS;
  return { ...reason, checkInMs };
}
