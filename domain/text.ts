import { remembered } from './serial.ts';

export const DAY_MS = 86_400_000;
const UNIT_MS = { d: DAY_MS, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;

/** Milliseconds in `90s`, `1h 30m` or a bare number of seconds. */
export function parseDuration(value: string | number): number | undefined {
  const text = String(value).replaceAll(' ', '').toLowerCase();
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  if (!/^(\d+(\.\d+)?(ms|[dhms]))+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  return parts.reduce((ms, [, amount, unit]) => ms + Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS], 0);
}

export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).find(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(unit === 'ms' ? 0 : 1))}${unit}`;
}

export const roughDuration = (ms: number): string => formatDuration(ms).replace(/\.\d/, '');

export const clock = (at: string | number): string => new Date(at).toTimeString().slice(0, 8);

const clocks = new Map<string, Intl.DateTimeFormat>();

/** As `2027-01-02 15:04`. */
export const localTime = (at: number, timeZone: string): string =>
  remembered(
    clocks,
    timeZone,
    () => new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' }),
  ).format(at);

/** A commit as people quote it. Anything else that a target printed stays whole. */
export const short = (version: string | null | undefined): string =>
  version?.replace(/^([0-9a-f]{7})[0-9a-f]{33,}$/, '$1') ?? 'nothing';

export const count = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? '' : 's'}`;

export const some = (items: readonly string[], most = 3): string =>
  items.slice(0, most).join(', ') + (items.length > most ? ` and ${items.length - most} more` : '');

/** For Markdown. In a code span nothing is a mention, a link or markup. */
export const codeSpan = (text: string, most = 1000): string =>
  `\`${clip(text, most).replace(/`/g, "'").replace(/\s+/g, ' ')}\``;

export const clip = (text: string, most: number): string => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
