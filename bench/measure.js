export const percentile = (samples, share) => samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];

export async function timed(job) {
  const began = performance.now();
  await job();
  return performance.now() - began;
}

export async function repeat(times, sample) {
  const samples = [];
  for (let index = 0; index < times; index++) samples.push(await sample(index));
  return samples;
}

/** A row of the report. `judged` is the percentile that is held against the target. */
export function figure(name, samples, { target, judged = 0.5, unit = 'ms' } = {}) {
  const show = (value) => `${value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0)} ${unit}`;
  const value = percentile(samples, judged);
  const label = { 0.5: 'median', 1: 'max' }[judged] ?? `p${judged * 100}`;
  const verdict = target === undefined ? '' : `${label} under ${target} ${unit}: ${value < target ? 'met' : 'MISSED'}`;
  return [
    name,
    samples.length,
    show(percentile(samples, 0.5)),
    `${label === 'median' ? 'max' : label} ${show(label === 'median' ? Math.max(...samples) : value)}`,
    verdict,
  ];
}

export function printTable(header, rows) {
  const all = [header, header.map(() => '---'), ...rows].map((row) => row.map(String));
  const widths = header.map((_, column) => Math.max(...all.map((row) => row[column].length)));
  console.log(
    `${all.map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`).join('\n')}\n`,
  );
}

/** The judges were tuned with seeds below a million. */
export const SEED = Number(process.env.SEED ?? 7_000_000);

export const share = (part, whole) => `${Number(((100 * part) / whole).toFixed(part / whole < 0.1 ? 2 : 1))}%`;
