import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { Document, parse } from 'yaml';
import { ownerAndName } from '../domain/config-services.ts';
import { InputError } from '../domain/errors.ts';
import { parseConfig } from '../domain/parse-config.ts';

interface Workflow {
  file: string;
  on: Record<string, { inputs?: Record<string, unknown> } | null>;
  jobs: Record<string, { name?: string; if?: unknown; strategy?: unknown; uses?: string }>;
}

/** Writes a belay.yaml for the repository in `folder`, and returns what is left for the person to do. */
export async function init(folder: string): Promise<{ file: string; todo: string[] }> {
  const file = join(folder, 'belay.yaml');
  if (existsSync(file)) throw new InputError(`${file} exists already. Edit it, or check it with \`belay doctor\`.`);
  const git = async (...args: string[]) => {
    const { stdout, failed } = await execa('git', args, { cwd: folder, reject: false });
    return failed ? '' : stdout;
  };
  const root = await git('rev-parse', '--show-toplevel');
  if (!root) throw new InputError('This is not a git repository. Run `belay init` in a clone of the one to release.');
  // A token in the remote's URL must not end up in a file that may be committed.
  const url = (await git('remote', 'get-url', 'origin')).replace(/^(https?:\/\/)[^/]*@/, '$1') || root;
  const branch =
    (await git('symbolic-ref', '--short', 'refs/remotes/origin/HEAD')).replace('origin/', '') ||
    (await git('branch', '--show-current')) ||
    'main';

  const todo: string[] = [];
  const script = (name: string, purpose?: string) => {
    const path = ['', 'scripts/', 'bin/', 'deploy/']
      .flatMap((place) => [`${place}${name}.sh`, `${place}${name}`])
      .find((each) => isFile(join(root, each)));
    if (!path && purpose) todo.push(`Commit ${name}.sh, which ${purpose}.`);
    return path || purpose ? `./${path ?? `${name}.sh`}` : undefined;
  };
  const onGitHub = /(^|[/@])github\.com[/:]/.test(url) && ownerAndName(url);
  const workflows = onGitHub ? workflowsIn(join(root, '.github/workflows')) : [];
  if (onGitHub) todo.push('Export GITHUB_TOKEN. docs/forges.md lists the permissions that it needs.');

  const checks = workflows
    .filter(({ on, file }) => 'push' in on && !/deploy|release|publish/i.test(file))
    .flatMap(checkNames);
  const ci = checks.length > 0 ? { checks } : (testCommand(root) ?? { run: script('ci', 'builds and tests a commit') });
  const deployer = dispatchable(workflows) ?? {
    kind: 'command',
    deploy: script('deploy', 'deploys $BELAY_SHA to $BELAY_ENVIRONMENT'),
  };
  const target = { ...deployer, version: script('version', 'prints the commit that $BELAY_ENVIRONMENT is running') };
  const smoke = script('smoke');
  const name =
    basename(url, '.git')
      .replace(/[^\w.-]+/g, '-')
      .replace(/^[^a-z0-9]+/i, '')
      .slice(0, 63) || 'app';
  const service = {
    repository: { url, branch },
    ...(onGitHub && { forge: { kind: 'github', token: '${GITHUB_TOKEN}' } }),
    ci,
    environments: ['staging', 'production'].map((name) => ({
      name,
      target,
      ...(smoke && name === 'staging' && { smoke: { run: smoke } }),
    })),
  };

  const document = new Document({ autonomy: 'hitl', services: { [name]: service } }, { aliasDuplicateObjects: false });
  document.comment = SLACK_HINT;
  const text = document.toString({ lineWidth: 0 });
  parseConfig(text);
  writeFileSync(file, text, { flag: 'wx' });
  return { file, todo: [...todo, 'Check the environments in belay.yaml.', 'Run `belay doctor`, then `belay up`.'] };
}

const SLACK_HINT = ` To approve in Slack, make an app from docs/slack-app.yaml, and add:
 slack: { channel: "#releases", botToken: "\${SLACK_BOT_TOKEN}", appToken: "\${SLACK_APP_TOKEN}" }
 people:
   you: { roles: [approve, operate], slack: U012AB3CD }`;

const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile();

function workflowsIn(folder: string): Workflow[] {
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((file) => {
    try {
      const { on, jobs } = parse(readFileSync(join(folder, file), 'utf8'));
      const triggers =
        typeof on === 'string' || Array.isArray(on)
          ? Object.fromEntries([on].flat().map((event) => [event, null]))
          : on;
      return triggers && jobs ? [{ file, on: triggers, jobs }] : [];
    } catch {
      return [];
    }
  });
}

/** Only jobs that always run, under a name that is known beforehand. */
const checkNames = ({ jobs }: Workflow): string[] =>
  Object.entries(jobs).flatMap(([id, job]) =>
    !job || 'if' in job || job.strategy || job.uses || String(job.name).includes('${{') ? [] : String(job.name ?? id),
  );

function dispatchable(workflows: Workflow[]) {
  for (const { file, on } of workflows.filter(({ file }) => /deploy/i.test(file))) {
    const names = Object.keys(on.workflow_dispatch?.inputs ?? {});
    const [commit, environment] = [/sha|commit|ref|version/i, /env/i].map((pattern) =>
      names.find((name) => pattern.test(name)),
    );
    if (commit && environment)
      return { kind: 'github-actions', workflow: file, inputs: { [commit]: '{sha}', [environment]: '{environment}' } };
  }
  return undefined;
}

function testCommand(root: string) {
  const known: [string, { setup?: string; run: string }][] = [
    ['package-lock.json', { setup: 'npm ci', run: 'npm test' }],
    ['package.json', { setup: 'npm install', run: 'npm test' }],
    ['go.mod', { run: 'go test ./...' }],
    ['Cargo.toml', { run: 'cargo test' }],
    ['Makefile', { run: 'make test' }],
  ];
  return known.find(([file]) => existsSync(join(root, file)))?.[1];
}
