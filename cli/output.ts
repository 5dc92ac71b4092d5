import { stripVTControlCharacters, styleText } from 'node:util';

type Style = Parameters<typeof styleText>[0];

export interface Flags {
  json?: boolean;
}

const wantsColour = !process.env.NO_COLOR && process.stdout.isTTY && process.stderr.isTTY;

/** Titles, test names and output are other people's text, and must not be able to drive the terminal. */
export const plain = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '');

const painted = new Map<string, string>();
const MARK = `\ue000${Math.random().toString(36).slice(2)}`;

/** Stands for the colour until the text is written, so that only our own colours get through `plain`. */
export function paint(style: Style, text: string): string {
  if (!wantsColour) return text;
  const codes = styleText(style, '\0', { validateStream: false }).split('\0');
  const [open, close] = codes.map((code) => {
    const mark = `${MARK}${Buffer.from(code).toString('hex')}\ue001`;
    painted.set(mark, code);
    return mark;
  });
  return `${open}${text}${close}`;
}

const MARKS = /\ue000\w+\ue001/g;
const finished = (text: string): string => `${plain(text).replace(MARKS, (mark) => painted.get(mark) ?? '')}\n`;

export const say = (text: string): void => void process.stdout.write(finished(text));
export const progress = (text: string): void => void process.stderr.write(finished(text));

/** A command's result: JSON for programs, or else as `render` puts it. */
export function result<T>(flags: Flags, value: T, render: (value: T) => string): void {
  if (flags.json) process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
  else say(render(value));
}

export function table(rows: string[][], indent = ''): string {
  const width = (cell = '') => cell.replace(MARKS, '').length;
  const widths = (rows[0] ?? []).map((_, column) => rows.reduce((most, row) => Math.max(most, width(row[column])), 0));
  const pad = (cell: string, column: number) => cell + ' '.repeat((widths[column] ?? 0) - width(cell));
  return rows
    .map((row) =>
      `${indent}${row.map((cell, column) => (column < row.length - 1 ? pad(cell, column) : cell)).join('  ')}`.trimEnd(),
    )
    .join('\n');
}
