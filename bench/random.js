/** Seeded draws, so that every figure can be had again. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  const next = () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (((mixed ^ (mixed >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
  const normal = () => Math.sqrt(-2 * Math.log(next())) * Math.cos(2 * Math.PI * next());
  const between = (low, high) => low + (high - low) * next();

  /** Exact while few are expected, and by the normal curve beyond that. */
  function binomial(n, p) {
    if (p > 0.5) return n - binomial(n, 1 - p);
    if (p <= 0) return 0;
    if (n * p > 40) return Math.min(n, Math.max(0, Math.round(n * p + normal() * Math.sqrt(n * p * (1 - p)))));
    let hits = -1;
    for (let at = 0; at <= n; hits++) at += Math.ceil(Math.log(next()) / Math.log1p(-p));
    return hits;
  }
  return {
    next,
    between,
    binomial,
    logBetween: (low, high) => Math.exp(between(Math.log(low), Math.log(high))),
    poisson: (mean) => binomial(1e9, mean / 1e9),
    pick: (items) => items[Math.floor(next() * items.length)],
  };
}
