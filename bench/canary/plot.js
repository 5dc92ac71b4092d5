const [LEFT, PANEL, GAP, ROW, TOP] = [215, 150, 18, 24, 64];
const [LEAST, MOST] = [0.25, 64];
const COLOURS = { fixed: '#d97706', ramp: '#2563eb' };

/** An SVG dot plot: a panel for each request rate, a row for each fault, and the gain on a log scale. */
export function plot(faults, rates, gainOf) {
  const bottom = TOP + faults.length * ROW;
  const width = LEFT + rates.length * (PANEL + GAP);
  const text = (x, y, words, more = 'text-anchor="middle"') => `<text x="${x}" y="${y}" ${more}>${words}</text>`;
  const parts = rates.flatMap((rps, panel) => {
    const x = (gain) =>
      (
        LEFT +
        panel * (PANEL + GAP) +
        (PANEL * Math.log(Math.min(MOST, Math.max(LEAST, gain)) / LEAST)) / Math.log(MOST / LEAST)
      ).toFixed(1);
    return [
      `<rect x="${x(LEAST)}" y="${TOP}" width="${(x(1) - x(LEAST)).toFixed(1)}" height="${bottom - TOP}" fill="#fee2e2"/>`,
      ...[1, 4, 16, 64].flatMap((tick) => [
        `<path d="M${x(tick)} ${TOP}V${bottom}" stroke="${tick === 1 ? '#444' : '#ddd'}"/>`,
        text(x(tick), bottom + 16, `${tick}×`),
      ]),
      text(x(4), TOP - 8, `${rps} requests/s`),
      ...faults.flatMap((fault, row) =>
        Object.entries(COLOURS).map(
          ([rule, colour]) =>
            `<circle cx="${x(gainOf(fault, rps, rule))}" cy="${TOP + (row + 0.5) * ROW}" r="4.5" fill="${colour}" opacity="0.85"/>`,
        ),
      ),
    ];
  });
  const legend = `<tspan fill="${COLOURS.fixed}">● at the same weight</tspan> <tspan fill="${COLOURS.ramp}">● with its ramp</tspan> (in the red, Belay loses)`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="12" fill="#222">
<title>How many times fewer requests Belay hurts than the best tuned peer rule</title>
<rect width="100%" height="100%" fill="#fff"/>
${text(12, 24, `Times fewer requests hurt than the best tuned peer rule: ${legend}`, 'font-size="13"')}
${[...faults.map((fault, row) => text(LEFT - 10, TOP + (row + 0.65) * ROW, fault, 'text-anchor="end"')), ...parts].join('\n')}
</svg>
`;
}
