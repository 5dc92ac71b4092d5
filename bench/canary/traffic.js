// Simulated services. What happens is fixed by the seed, whatever share of traffic the canary is given.
import { seeded } from '../random.js';

export const POLL_S = 5;
export const POLLS = 1800 / POLL_S;
const SLOW_SHARE = 0.03;

export const NOISE = {
  usual: { burstEveryS: 600, burstS: [5, 60], burstSize: [0.01, 0.2], coldS: [10, 90] },
  mild: { burstEveryS: 1200, burstS: [5, 30], burstSize: [0.01, 0.1], coldS: [10, 40] },
  harsh: { burstEveryS: 600, burstS: [5, 120], burstSize: [0.01, 0.3], coldS: [10, 180] },
};

/** Half an hour of a real series of five-minute values, as a curve with a mean of one. */
function shapeOf(series, random) {
  const start = Math.floor(random.next() * (series.length - 7));
  const values = series.slice(start, start + 7).map((value) => Math.max(value, 1));
  const mean = values.reduce((a, b) => a + b) / values.length;
  return (at) =>
    (values[Math.floor(at / 300)] * (1 - ((at / 300) % 1)) + values[Math.floor(at / 300) + 1] * ((at / 300) % 1)) /
    mean;
}

/** `fault` is `{metric, size, late}`. Returns a function from a poll and a weight to what was counted. */
export function service({ rps, base, fault, noise = NOISE.usual, series, seed }) {
  const random = seeded(seed);
  const [load, latency] = [shapeOf(series.requests, random), shapeOf(series.latency, random)];
  const spells = [];
  if (random.next() < 0.3) {
    const size = random.logBetween(0.02, 0.3);
    spells.push({ from: random.between(0, 600), lasts: random.between(30, 180), errors: size, latency: size });
  }
  for (const track of ['stable', 'canary']) {
    for (let from = 0; from < 1800; ) {
      from -= noise.burstEveryS * Math.log(random.next());
      spells.push({
        track,
        from,
        lasts: random.between(...noise.burstS),
        errors: random.logBetween(...noise.burstSize),
        latency: random.logBetween(0.05, 0.5),
      });
    }
  }
  if (random.next() < 0.5) {
    spells.push({
      track: 'canary',
      from: 0,
      lasts: random.between(...noise.coldS),
      errors: random.logBetween(0.01, 0.05),
      latency: random.between(0.2, 0.9),
    });
  }
  const onset = fault?.late ? random.between(120, 480) : 0;
  const during = (at, from, lasts) => Math.max(0, Math.min(at + POLL_S, from + lasts) - Math.max(at, from)) / POLL_S;

  function observe(poll, weight) {
    const at = poll * POLL_S;
    const requests = rps * POLL_S * load(at);
    const excess = fault ? fault.size * during(at, onset, Infinity) : 0;
    const metrics = { errors: {}, latency: {} };
    for (const [track, share] of [
      ['stable', 1 - weight],
      ['canary', weight],
    ]) {
      const total = random.poisson(requests * share);
      for (const metric of ['errors', 'latency']) {
        let fine = 1 - (metric === 'errors' ? base : Math.min(0.5, SLOW_SHARE * latency(at) ** 3));
        for (const spell of spells)
          if ((spell.track ?? track) === track) fine *= 1 - spell[metric] * during(at, spell.from, spell.lasts);
        if (track === 'canary' && metric === fault?.metric) fine *= 1 - excess;
        metrics[metric][track] = { total, bad: random.binomial(total, 1 - fine) };
      }
    }
    return { seconds: POLL_S, metrics, harmAtFullWeight: requests * excess };
  }
  return { observe, onset };
}
