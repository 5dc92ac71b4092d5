import type { Command } from '../../domain/config.ts';
import { variablesFor } from '../commands/variables.ts';
import type { Surroundings } from '../targets/command.ts';
import { QUICK_MS } from '../targets/target.ts';
import type { Metrics, Sample, Track } from './metrics.ts';

/** Matches `canary_errors 3`, `canary_errors=3` and JSON alike. */
const COUNT = /\b(stable|canary)_(\w+)"?\s*[:=\s]\s*"?([^\s,"}]+)/gi;

export const commandMetrics = (
  { shell, service, environment }: Surroundings,
  counts: Command,
  custom: string[],
  sha: string,
): Metrics => ({
  async read(context) {
    const command = { ...counts, timeout: counts.timeout ?? QUICK_MS };
    const job = {
      command,
      sha,
      role: 'deploy' as const,
      reuse: counts.setup && `${context.id} counts`,
      variables: variablesFor(service, environment, sha),
    };
    const { ok, says, stdout } = await shell.run(job, context);
    const printed = new Map(
      [...stdout.matchAll(COUNT)].map(([, track, part, value]) => [`${track}_${part}`.toLowerCase(), Number(value)]),
    );
    const samples = (['stable', 'canary'] as Track[]).flatMap((track) =>
      ['requests', 'errors', ...custom].map(
        (part): Sample => ({
          track,
          part,
          process: '',
          series: '',
          value: printed.get(`${track}_${part.toLowerCase()}`) ?? Number.NaN,
        }),
      ),
    );
    // A count that is left out is not a count of zero.
    const lacking = samples.find(({ value }) => !(value >= 0 && Number.isFinite(value)));
    const problem = !ok ? `it ${says}` : lacking && `it printed no count for ${lacking.track}_${lacking.part}`;
    return { samples: problem ? [] : samples, problem, asked: `\`${shell.secrets.redact(counts.run)}\`` };
  },
});
