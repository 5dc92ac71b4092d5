// Reads recorded canary counts from CSV, as people and spreadsheets save it.
import { parse } from 'csv-parse/sync';
import type { Interval } from '../../domain/canary.ts';
import { InputError, messageOf } from '../../domain/errors.ts';

export const MOST_RECORDING_BYTES = 32 * 2 ** 20;
const COLUMNS = ['seconds', 'stable_requests', 'stable_errors', 'canary_requests', 'canary_errors'] as const;
const HEADER_WITHIN_LINES = 100;

type Row = { line: number } & Record<(typeof COLUMNS)[number], number>;

const nameOf = (cell: string): string =>
  cell
    .toLowerCase()
    .replace(/[^a-z]+/g, ' ')
    .trim()
    .replaceAll(' ', '_');

export function readRecording(file: string, text: string): { at: number; interval: Interval }[] {
  const complaint = (line: number, problem: string) => new InputError(`${file}:${line}: ${problem}`);
  if (text.includes('\0')) throw complaint(1, 'this is not UTF-8 text. Save it as CSV in UTF-8.');
  const lines = text.split(/\r\n|\r|\n/);
  const start = lines
    .slice(0, HEADER_WITHIN_LINES)
    .findIndex((line) => COLUMNS.filter((column) => nameOf(line).includes(column)).length >= 3);
  if (start < 0) throw complaint(1, `there is no header. Start with the line ${COLUMNS.join(',')}.`);
  const delimiter = /[,;\t|]/.exec(lines[start] as string)?.[0] ?? ',';

  let records: { record: string[]; info: { lines: number } }[];
  try {
    records = parse(lines.slice(start).join('\n'), {
      delimiter,
      bom: true,
      trim: true,
      relax_column_count: true,
      relax_quotes: true,
      info: true,
    }) as never;
  } catch (error) {
    throw complaint(
      start + ((error as { lines?: number }).lines ?? 1),
      `${messageOf(error).split(':', 1)[0]?.toLowerCase()}. Correct the quotes.`,
    );
  }
  const header = records[0]?.record.map(nameOf) ?? [];
  for (const column of COLUMNS) {
    if (!header.includes(column)) throw complaint(start + 1, `the column ${column} is missing. Add it.`);
    if (header.indexOf(column) !== header.lastIndexOf(column))
      throw complaint(start + 1, `there are two columns ${column}. Keep one.`);
  }

  const rows = records.slice(1).flatMap(({ record, info }): Row[] => {
    const line = start + info.lines;
    const cells = COLUMNS.map((column) => record[header.indexOf(column)] ?? '');
    // Empty rows, comments, a repeated header, and a row of totals.
    if (
      cells.every((cell) => !cell) ||
      /^(#(?![A-Z/0]+[!?]?$)|```|seconds$|(grand )?totals?\b|sum\b)/i.test(cells[0] || (record[0] ?? ''))
    )
      return [];
    if (record.slice(header.length).some(Boolean))
      throw complaint(line, `it has more cells than the header. Remove any "${delimiter}" inside a number.`);
    const values = COLUMNS.map((column, index) => {
      const value = numberIn(cells[index] as string, delimiter, column === 'seconds');
      if (typeof value === 'string') throw complaint(line, `${column} is "${cells[index]}", ${value}`);
      return [column, value];
    });
    const row: Row = { line, ...Object.fromEntries(values) };
    for (const track of ['stable', 'canary'] as const) {
      if (row[`${track}_errors`] > row[`${track}_requests`])
        throw complaint(line, `${track}_errors is more than ${track}_requests. Check the order of the columns.`);
    }
    return [row];
  });
  if (rows.length === 0) throw complaint(start + 1, 'there are no rows below the header. Add one for each interval.');
  return timed(rows, complaint);
}

/** A number, or why it is not one. */
function numberIn(cell: string, delimiter: string, mayHaveDecimals: boolean): number | string {
  const text = cell.replace(/(?<=\d)[\s'’_](?=\d{3})/g, '');
  // One mark before three digits groups thousands, unless it could as well be this file's decimal mark.
  const [, mark, more] = /^[1-9]\d{0,2}([.,])\d{3}((?:\1\d{3})*)$/.exec(text) ?? [];
  const isGrouped = mark && (more || (mark === ',' ? delimiter === ',' || !mayHaveDecimals : delimiter === ';'));
  if (mark && !isGrouped && !(mayHaveDecimals && delimiter === ','))
    return 'which could be thousands or decimals. Save it without thousands separators.';
  const plain = isGrouped ? text.replaceAll(mark, '') : text.replace(/[.,](?=\d{3}.*[.,])/g, '').replace(',', '.');
  return /^\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number(plain) < 1e15
    ? Number(plain)
    : 'and must be a number, zero or more. Correct it.';
}

/** `seconds` is a clock. If it is the same in every row, it is each interval's length. */
function timed(written: Row[], complaint: (line: number, problem: string) => Error) {
  const areLengths = written.every(({ seconds }) => seconds === written[0]?.seconds && seconds > 0);
  const rows = areLengths
    ? written.map((row, index) => ({ ...row, seconds: row.seconds * (index + 1) }))
    : written.toSorted((a, b) => a.seconds - b.seconds);
  return rows.map((row, index) => {
    const [earlier, later] = index > 0 ? [rows[index - 1], row] : rows;
    const seconds = earlier && later ? later.seconds - earlier.seconds : row.seconds || 1;
    if (seconds === 0)
      throw complaint(
        later?.line ?? row.line,
        `second ${row.seconds} is on line ${earlier?.line} too. Give each row the time at which it ends.`,
      );
    const errors = {
      stable: { total: row.stable_requests, bad: row.stable_errors },
      canary: { total: row.canary_requests, bad: row.canary_errors },
    };
    return { at: row.seconds, interval: { seconds, metrics: { errors } } };
  });
}
