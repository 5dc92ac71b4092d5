import fc from 'fast-check';
import { expect, test } from 'vitest';
import { closureAt } from '../../policies/calendar.ts';
import { parsePolicy } from '../../policies/rules.ts';

const closure = (policy, time, production = true) =>
  closureAt(parsePolicy(policy, 'policy.yaml').calendar, {
    environment: { name: '', production, first: false, drifted: false },
    now: new Date(time),
  });

const OFFICE = 'windows: [{ name: office, days: Mon-Thu, from: 9:00, to: "16:00", zone: Europe/Berlin }]';
const NIGHT = 'windows: [{ name: night, days: [friday], from: "22:00", to: "02:00", zone: America/New_York }]';
const FREEZE = 'freezes: [{ name: sale, from: 2027-11-26, to: 2027-11-29, zone: Asia/Tokyo }]';

test.each([
  [OFFICE, '2027-01-04T07:59Z', false],
  [OFFICE, '2027-01-04T08:00Z', true],
  [OFFICE, '2027-07-05T07:00Z', true],
  [OFFICE, '2027-07-05T14:00Z', false],
  [OFFICE, '2027-01-08T10:00Z', false],
  [NIGHT, '2027-01-09T06:59Z', true],
  [NIGHT, '2027-01-08T06:00Z', false],
  [FREEZE, '2027-11-25T14:59Z', true],
  [FREEZE, '2027-11-25T15:00Z', false],
  [FREEZE, '2027-11-29T14:59Z', false],
  [FREEZE, '2027-11-29T15:00Z', true],
  [`${OFFICE}\n${FREEZE}`, '2027-11-29T10:00Z', false],
])('%s at %s is open: %s', (policy, time, isOpen) => {
  expect(closure(policy, time) === undefined).toBe(isOpen);
  expect(closure(policy, time, false)).toBeUndefined();
});

test('a waiting run looks again no later than the moment it may go', () => {
  fc.assert(
    fc.property(fc.integer({ min: -900_000, max: -1 }), (early) => {
      const opening = Date.parse('2027-03-29T07:00Z');
      const { checkInMs } = closure(OFFICE, opening + early);
      expect(checkInMs).toBeGreaterThanOrEqual(Math.min(-early, 600_000));
      expect(checkInMs).toBeLessThanOrEqual(-early);
    }),
    { seed: 1 },
  );
});

test.each([
  [OFFICE.replace('Europe/Berlin', 'Berlin'), /zone is not a time zone/],
  [OFFICE.replace(', zone: Europe/Berlin', ''), /zone is missing/],
  [OFFICE.replace('9:00', '9am'), /24-hour clock/],
  [OFFICE.replace('Mon-Thu', 'weekdays'), /range such as mon-fri/],
  [FREEZE.replace('2027-11-26', '11/26/2027'), /must be a date/],
  [FREEZE.replace('11-26', '02-30'), /must be a date/],
  [FREEZE.replace('11-26', '12-01'), /ends before it starts/],
])('%s is refused', (policy, message) => expect(() => closure(policy, 0)).toThrow(message));
