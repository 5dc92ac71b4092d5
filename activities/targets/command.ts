import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ActionsTarget, CommandTarget, EnvironmentConfig, ServiceConfig } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { short } from '../../domain/text.ts';
import type { Place, Shell } from '../commands/shell.ts';
import { variablesFor } from '../commands/variables.ts';
import type { Manifest } from '../manifest/manifest.ts';
import { answerIn } from './printed-version.ts';
import { DEPLOY_MS, QUICK_MS, type Script, type Target } from './target.ts';

export interface Surroundings {
  shell: Shell;
  service: ServiceConfig;
  environment: EnvironmentConfig;
}

/** The shell's codes for a program that is missing or not executable. */
const CANNOT_START = [126, 127];

const jobFor = (
  { service, environment }: Surroundings,
  target: CommandTarget | ActionsTarget,
  run: string,
  sha: string,
  timeout: number,
) => ({
  command: { ...target, run, timeout },
  sha,
  variables: variablesFor(service, environment, sha),
});

export const versionCommand =
  (around: Surroundings, target: CommandTarget | ActionsTarget): Target['version'] =>
  async (scriptsFrom, context) => {
    // A long timeout is meant for the deploy. A question that takes this long is not going to be answered.
    const job = jobFor(
      around,
      target,
      target.version,
      scriptsFrom,
      Math.min(target.timeout ?? QUICK_MS, target.setup ? DEPLOY_MS : QUICK_MS),
    );
    const exit = await around.shell.run(
      { ...job, role: 'version', reuse: target.setup && `${context.id} ${around.environment.name}` },
      context,
    );
    if (exit.ok) return answerIn(exit.stdout, around.shell.secrets.redact);
    if (!CANNOT_START.includes(exit.code ?? 0)) return { down: `\`version\` ${exit.says}` };
    const remedy = 'If the script is newer than that, run `belay adopt`';
    return { down: `\`version\` ${exit.says} in a checkout of ${short(scriptsFrom)}. ${remedy}`, hopeless: true };
  };

export function commandTarget(around: Surroundings, target: CommandTarget, manifest?: Manifest): Target {
  // A service that is only observed may have no way to deploy.
  const { deploy = 'false', rollback, cancel, shift, timeout } = target;
  const run =
    (script: string, defaultMs: number, variables?: Record<string, string>) =>
    (sha: string, context: ActionContext, borrowed: Script[] = []) => {
      // A commit cannot name itself, so its own copy of the manifest is always one release behind.
      const before = async ({ tree }: Place) => {
        const edited = await manifest?.asOf(sha, context.signal);
        if (edited) await writeFile(join(tree, edited.path), edited.bytes);
        for (const { path, bytes } of borrowed) {
          await mkdir(dirname(join(tree, path)), { recursive: true });
          // Where there is a link of that name, it is not followed.
          await writeFile(join(tree, path), bytes, { mode: 0o755, flag: 'wx' }).catch(() => {});
        }
        return variables;
      };
      return around.shell.run(
        { ...jobFor(around, target, script, sha, timeout ?? defaultMs), role: 'deploy', before },
        context,
      );
    };
  return {
    version: versionCommand(around, target),
    deploy: run(deploy, DEPLOY_MS),
    rollback: run(rollback ?? deploy, DEPLOY_MS),
    shift: shift
      ? (sha, weight, context) => run(shift, DEPLOY_MS, { BELAY_WEIGHT: String(weight) })(sha, context)
      : undefined,
    cancel: cancel ? run(cancel, QUICK_MS) : undefined,
  };
}
