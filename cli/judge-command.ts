import { readFile, stat } from 'node:fs/promises';
import { MOST_RECORDING_BYTES, readRecording } from '../activities/metrics/recording.ts';
import { InputError, messageOf } from '../domain/errors.ts';
import { parseDuration } from '../domain/text.ts';
import { replay } from '../policies/canary/judge.ts';
import { type Flags, result } from './output.ts';

async function contentOf(file: string): Promise<string> {
  try {
    if ((await stat(file)).size > MOST_RECORDING_BYTES) throw new Error('it is past the limit of 32 MiB');
    return await readFile(file, 'utf8');
  } catch (error) {
    throw new InputError(`${file} cannot be read (${messageOf(error)}). Check the file.`);
  }
}

export async function judge(files: string[], flags: Flags & { bake?: string }): Promise<void> {
  const bake = flags.bake === undefined ? undefined : parseDuration(flags.bake);
  if (flags.bake !== undefined && !bake) throw new InputError(`--bake is "${flags.bake}". Use a time such as 5m.`);
  const verdicts = [];
  for (const file of files) {
    const { verdict, seconds, why } = replay(readRecording(file, await contentOf(file)), bake);
    verdicts.push({ file, verdict, seconds, why });
  }
  result(flags, verdicts, (all) => all.map(({ file, verdict, why }) => `${file}: ${verdict}: ${why}.`).join('\n'));
}
