import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { EnvironmentConfig, ServiceConfig } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { short } from '../../domain/text.ts';
import { lastLine, type Place, type Shell } from '../commands/shell.ts';
import { variablesFor } from '../commands/variables.ts';
import type { Manifest } from '../manifest/manifest.ts';
import type { Target } from './target.ts';

const DEPLOY_MS = 1_800_000;
const QUICK_MS = 30_000;
/** The shell's codes for a program that is missing or not executable. */
const CANNOT_START = [126, 127];

/** `manifest` is given if it lives in the service's own repository. */
export function commandTarget(
  shell: Shell,
  service: ServiceConfig,
  environment: EnvironmentConfig,
  manifest?: Manifest,
): Target {
  const { target } = environment;
  const job = (run: string, sha: string, timeout: number) => ({
    command: { ...target, run, timeout: target.timeout ?? timeout },
    sha,
    variables: variablesFor(service, environment, sha),
  });

  const deployWith = (script: string) => (sha: string, context: ActionContext) => {
    // A commit cannot name itself, so its own copy of the manifest is always one release behind.
    const before = async ({ tree }: Place) => {
      const edited = await manifest?.asOf(sha, context.signal);
      if (edited) await writeFile(join(tree, edited.path), edited.bytes);
      return undefined;
    };
    return shell.run({ ...job(script, sha, DEPLOY_MS), role: 'deploy', before }, context);
  };

  const { cancel } = target;
  return {
    async version(scriptsFrom, context) {
      const exit = await shell.run(
        { ...job(target.version, scriptsFrom, QUICK_MS), role: 'version', reuse: environment.name },
        context,
      );
      if (exit.ok) return { printed: lastLine(exit.stdout) };
      if (!CANNOT_START.includes(exit.code ?? 0)) return { down: `\`version\` ${exit.says}` };
      const remedy = 'If the script is newer than that, run `belay adopt`';
      return { down: `\`version\` ${exit.says} in a checkout of ${short(scriptsFrom)}. ${remedy}`, hopeless: true };
    },
    deploy: deployWith(target.deploy),
    rollback: deployWith(target.rollback ?? target.deploy),
    cancel: cancel
      ? (sha, context) => shell.run({ ...job(cancel, sha, QUICK_MS), role: 'deploy' }, context)
      : undefined,
  };
}
