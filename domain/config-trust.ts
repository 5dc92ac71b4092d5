// What the owner asks of an agent before it may do more alone.
import { z } from 'zod';
import { duration, keys, timeOfDay, zone } from './schema-parts.ts';

const releases = z.int().nonnegative();
const record = (least: number) => keys({ releases: releases.default(least) }).prefault({});
const durationOrZero = z.union([z.literal(0), duration], { error: 'must be 0, or a time such as 5s, 10m or 2h.' });

export const TrustTerms = keys({
  'on-rails': record(10),
  /** Rung 3. By default, a tenth of what afk needs. */
  wider: keys({ releases }).optional(),
  afk: record(299),
  probation: record(3),
  attention: durationOrZero.prefault('5s'),
  sample: keys({
    every: releases.default(20),
    apart: durationOrZero.prefault('1d'),
    wait: duration.prefault('30m'),
  }).prefault({}),
  review: keys({
    at: timeOfDay.prefault('08:00'),
    zone: zone.default('UTC'),
    every: duration.optional(),
  }).prefault({}),
  drill: keys({ every: duration.optional(), within: duration.prefault('5s') }).prefault({}),
}).prefault({});
export type TrustTerms = z.infer<typeof TrustTerms>;
