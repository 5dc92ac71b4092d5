// Commands that read a file and need no installation.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { InputError, messageOf } from '../domain/errors.ts';
import { parseDuration } from '../domain/text.ts';
import { type Flags, result } from './output.ts';

/** Reads no further than the limit, since a pipe has no size to ask for. */
async function contentOf(file: string, mostBytes: number): Promise<Buffer> {
  try {
    const content = await buffer(createReadStream(file, { end: mostBytes }));
    if (content.length > mostBytes) throw new Error(`it is past the limit of ${mostBytes / 2 ** 20} MiB`);
    return content;
  } catch (error) {
    throw new InputError(`${file} cannot be read (${messageOf(error)}). Check the file.`);
  }
}

async function judge(files: string[], flags: Flags & { bake?: string }): Promise<void> {
  const { MOST_RECORDING_BYTES, readRecording } = await import('../activities/metrics/recording.ts');
  const { replay } = await import('../policies/canary/judge.ts');
  const bake = flags.bake === undefined ? undefined : parseDuration(flags.bake);
  if (flags.bake !== undefined && !bake) throw new InputError(`--bake is "${flags.bake}". Use a time such as 5m.`);
  const verdicts = [];
  for (const file of files) {
    const content = await contentOf(file, MOST_RECORDING_BYTES);
    const { verdict, seconds, why } = replay(readRecording(file, content.toString()), bake);
    verdicts.push({ file, verdict, seconds, why });
  }
  result(flags, verdicts, (all) => all.map(({ file, verdict, why }) => `${file}: ${verdict}: ${why}.`).join('\n'));
}

async function setManifest(file: string, { image, key, json }: Flags & { image: string; key?: string }): Promise<void> {
  const { MAX_MANIFEST_BYTES, setImage } = await import('../activities/manifest/set-image.ts');
  const { bytes, previous, line } = setImage(await contentOf(file, MAX_MANIFEST_BYTES), { file, image, key });
  if (json) result({ json }, { file, line, previous, image, content: bytes.toString() }, String);
  else process.stdout.write(bytes);
}

export function addFileCommands(program: Command): void {
  program
    .command('judge <file...>')
    .description('replay recorded canary counts through the default judge')
    .option('--bake <time>', 'the least time before promotion (default: 10m)')
    .action(judge);

  program
    .command('manifest')
    .description('try an edit of a manifest')
    .command('set <file>')
    .description('print the file as a release would write it')
    .requiredOption('--image <ref>', 'the image, with its tag')
    .option('--key <path>', 'where it stands, such as api.image')
    .action(setManifest);
}
