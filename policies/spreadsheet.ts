import { clip } from '../domain/text.ts';

/** Spreadsheets hold no more in a cell, and spill the rest into rows of its own. */
const LONGEST_CELL = 32_000;

/** A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe makes it text. */
function cell(value: string | number | null): string {
  if (typeof value !== 'string') return String(value ?? '');
  const text = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(value) ? `'${value}` : value;
  return `"${clip(text, LONGEST_CELL).replaceAll('"', '""')}"`;
}

export const csvRow = (values: (string | number | null)[]): string => `${values.map(cell).join(',')}\r\n`;
