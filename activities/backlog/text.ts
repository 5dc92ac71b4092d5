import { readFileSync, statSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { InputError, messageOf } from '../../domain/errors.ts';

const MOST_BYTES = 2 ** 20;

/** With its line ends, and the spaces that word processors put in, made plain. */
export function readText(file: string): string {
  let bytes: Buffer;
  try {
    if (statSync(file).size > MOST_BYTES) throw new Error('it is larger than the limit of 1 MiB');
    bytes = readFileSync(file);
  } catch (error) {
    throw new InputError(`${file} cannot be read (${messageOf(error)}). Check the path.`);
  }
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    if (!text.includes('\0'))
      return stripVTControlCharacters(text).replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ').normalize();
  } catch {
    // The message below says all that the decoder's would.
  }
  throw new InputError(`${file} is not UTF-8 text. Save it as UTF-8.`);
}
