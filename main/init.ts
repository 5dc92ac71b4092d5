import { copyFileSync, existsSync, statSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { execa } from 'execa';
import { Document } from 'yaml';
import { isRemote } from '../activities/git/mirror.ts';
import { ownerAndName } from '../domain/config-services.ts';
import { InputError } from '../domain/errors.ts';
import { parseConfig } from '../domain/parse-config.ts';
import { built } from './paths.ts';
import {
  checkNames,
  dispatchable,
  manifestsOf,
  runsOnEveryPush,
  testCommand,
  workflowsIn,
} from './repository-clues.ts';

/** Returns the answer, or nothing where there is no one to ask. */
export type Ask = (question: string, suggestion: string) => Promise<string | undefined>;

/** Writes a belay.yaml for the repository in `folder`, and returns what is left for the person to do. */
export async function init(folder: string, ask: Ask): Promise<{ file: string; todo: string[] }> {
  const file = join(folder, 'belay.yaml');
  if (existsSync(file)) throw new InputError(`${file} exists already. Edit it, or check it with \`belay doctor\`.`);
  const git = async (...args: string[]) => {
    const { stdout, failed } = await execa('git', args, { cwd: folder, reject: false });
    return failed ? '' : stdout;
  };
  const root = await git('rev-parse', '--show-toplevel');
  if (!root) throw new InputError('This is not a git repository. Run `belay init` in a clone of the one to release.');
  // A token in the remote's URL must not end up in a file that may be committed.
  const remote = (await git('remote', 'get-url', 'origin')).replace(/^(https?:\/\/)[^/]*@/, '$1');
  // Git reads a path from the clone's root, and Belay from the folder of belay.yaml.
  const url = isRemote(remote) ? remote : resolve(root, remote);
  const branch =
    (await git('symbolic-ref', '--short', 'refs/remotes/origin/HEAD')).replace('origin/', '') ||
    (await git('branch', '--show-current')) ||
    'main';

  const todo: string[] = [];
  const scriptIn = (name: string) =>
    ['', 'scripts/', 'bin/', 'deploy/']
      .flatMap((place) => [`./${place}${name}.sh`, `./${place}${name}`])
      .find((each) => isFile(join(root, each)));
  const command = async (name: string, purpose: string) => {
    const known = scriptIn(name) ?? (await ask(`Which command ${purpose}?`, `./${name}.sh`));
    if (!known) todo.push(`Commit ${name}.sh, which ${purpose}.`);
    return known || `./${name}.sh`;
  };
  const onGitHub = /(^|[/@])github\.com[/:]/.test(url) && ownerAndName(url);
  const workflows = onGitHub ? workflowsIn(join(root, '.github/workflows')) : [];
  if (onGitHub) todo.push('Export GITHUB_TOKEN. docs/forges.md lists the permissions that it needs.');

  const jobs = workflows.filter((workflow) => runsOnEveryPush(workflow, branch)).flatMap(checkNames);
  const checks = jobs.flatMap(({ names }) => names ?? []);
  const unnamed = jobs.filter(({ names }) => !names).map(({ id }) => id);
  if (checks.length > 0 && unnamed.length > 0)
    todo.push(
      `Add to ci.checks the checks of ${unnamed.join(', ')}, if a release must wait for them. Their names could not be told.`,
    );
  const ci =
    checks.length > 0 ? { checks } : (testCommand(root) ?? { run: await command('ci', 'builds and tests a commit') });
  const deployer = dispatchable(workflows) ?? {
    kind: 'command',
    deploy: await command('deploy', 'deploys $BELAY_SHA to $BELAY_ENVIRONMENT'),
  };
  const target = {
    ...deployer,
    version: await command('version', 'prints the commit that $BELAY_ENVIRONMENT is running'),
  };
  const smoke = scriptIn('smoke');
  const name =
    basename(url, '.git')
      .replace(/[^\w.-]+/g, '-')
      .replace(/^[^a-z0-9]+/i, '')
      .slice(0, 63) || 'app';
  const { image, paths } = manifestsOf(
    name,
    root,
    (await git('ls-files', '--full-name', ':/*.yaml', ':/*.yml')).split('\n'),
  );
  const service = {
    repository: { url, branch },
    ...(onGitHub && { forge: { kind: 'github', token: '${GITHUB_TOKEN}' } }),
    ci,
    ...(image && { image }),
    environments: ['staging', 'production'].map((name) => ({
      name,
      ...(paths[name] && { manifest: { path: paths[name] } }),
      target,
      ...(smoke && name === 'staging' && { smoke: { run: smoke } }),
    })),
  };

  const document = new Document({ autonomy: 'hitl', services: { [name]: service } }, { aliasDuplicateObjects: false });
  document.commentBefore = ` yaml-language-server: $schema=${SCHEMA}\n autonomy is a ceiling: hitl asks before each change, and on-rails and afk have to be earned.`;
  document.comment = SLACK_HINT;
  const text = document.toString({ lineWidth: 0 });
  parseConfig(text);
  writeFileSync(file, text, { flag: 'wx' });
  copyFileSync(built(SCHEMA), join(folder, SCHEMA));
  return { file, todo: [...todo, 'Check the environments in belay.yaml.', 'Run `belay doctor`, then `belay up`.'] };
}

const SCHEMA = 'belay.schema.json';
const SLACK_HINT = ` To approve in Slack, make an app from docs/slack-app.yaml, and add:
 slack: { channel: "#releases", botToken: "\${SLACK_BOT_TOKEN}", appToken: "\${SLACK_APP_TOKEN}" }
 people:
   you: { roles: [approve, operate], slack: U012AB3CD }`;

const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile();
