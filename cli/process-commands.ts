import { fstatSync } from 'node:fs';
import type { Command } from 'commander';
import { clock } from '../domain/text.ts';
import { installationFolder } from './client.ts';
import { wholeNumber } from './options.ts';
import { type Flags, progress, result } from './output.ts';
import * as render from './render.ts';

/** Whoever reads the link first is signed in as the owner, so it stays out of a file, the journal and a pod's log. */
function isLogged(): boolean {
  const { JOURNAL_STREAM, BELAY_LOGGED } = process.env;
  const stderr = fstatSync(2);
  const isJournal = JOURNAL_STREAM === `${stderr.dev}:${stderr.ino}`;
  return !process.stderr.isTTY && (stderr.isFile() || isJournal || !!BELAY_LOGGED);
}

async function up(options: Flags & { host: string; port: number }): Promise<void> {
  const [{ up }, { Teardown }] = await Promise.all([import('../main/up.ts'), import('../main/surroundings.ts')]);
  const teardown = new Teardown();
  let isStopping = false;
  const stop = () => {
    isStopping = true;
    void teardown.run().then(() => process.exit());
  };
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stop);

  try {
    const { link, ...running } = await up(
      installationFolder(),
      options,
      (line) => progress(`${clock(Date.now())}  ${line}`),
      teardown,
    );
    const { isolation, trust, url } = running;
    if (isolation.is === 'none')
      progress(
        `Commands are not isolated (${isolation.why}): they can read Belay's state, and a halt may miss a process.`,
      );
    progress(trust.map(render.levelInForce).join('\n'));
    progress(isLogged() ? '`belay dashboard` prints a link to the dashboard.' : `Dashboard (works once): ${link}`);
    result(options, running, () => `Belay is ready at ${url}`);
  } catch (error) {
    if (isStopping) return;
    await teardown.run();
    // Temporal's workers would keep the process alive.
    setImmediate(() => process.exit());
    throw error;
  }
}

export function addProcessCommands(program: Command): void {
  program
    .command('up')
    .description('start the supervisor, the agent and, unless you have one, Temporal')
    .option(
      '--port <n>',
      'where the API and the dashboard listen on 127.0.0.1 (default: any free port)',
      wholeNumber(0, 65_535),
    )
    .option('--host <address>', 'listen elsewhere, behind the TLS proxy that `origin` in belay.yaml names', '127.0.0.1')
    .action((options) => up({ port: 0, ...options }));

  program
    .command('agent')
    .description('run one more agent process, for the Temporal cluster in TEMPORAL_ADDRESS')
    .action(async () => void (await import('../main/agent.ts')));
}
