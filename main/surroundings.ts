import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { openSandbox, type Sandbox } from '../activities/process/sandbox.ts';
import type { Installation } from './installation.ts';
import { ROOT } from './paths.ts';
import { cacheFolder, findTemporal } from './temporal-program.ts';
import { startTemporal } from './temporal-server.ts';

/** What to stop, in the reverse of the order it was started in. */
export class Teardown {
  private readonly steps: (() => Promise<void>)[] = [];

  add(step: () => Promise<void>): void {
    this.steps.push(step);
  }

  async run(): Promise<void> {
    for (let step = this.steps.pop(); step; step = this.steps.pop()) await step().catch(() => {});
  }
}

/** Promise 10: no process that Belay starts can read its state, or write its config or its code. */
export async function openInstallationSandbox(
  { folder, stateDir, config }: Installation,
  configHoldsSecrets: boolean,
): Promise<Sandbox> {
  const existing = (root: string, names: string[]) => names.map((name) => join(root, name)).filter(existsSync);
  // The Temporal program is about to be kept there, and runs outside the sandbox.
  await mkdir(cacheFolder(), { recursive: true }).catch(() => {});
  return openSandbox({
    hidden: [stateDir, ...existing(folder, ['.env', ...(configHoldsSecrets ? ['belay.yaml'] : [])])],
    readOnly: [
      ...existing(folder, ['policy.yaml', ...(configHoldsSecrets ? [] : ['belay.yaml'])]),
      ...existing(ROOT, ['dist', 'node_modules', 'package.json']),
      ...existing(cacheFolder(), ['.']),
    ],
    isolate: config.isolation !== 'none',
  });
}

/** The user's cluster, or else a local server. */
export async function openTemporal(
  { config, stateDir }: Installation,
  report: (line: string) => void,
  teardown: Teardown,
) {
  if (config.temporal) return config.temporal;
  const server = await startTemporal({ program: await findTemporal(report), stateDir, report });
  teardown.add(() => server.stop());
  return { address: server.address, namespace: 'default' };
}
