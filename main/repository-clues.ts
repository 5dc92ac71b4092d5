// What a repository gives away about how it is tested and deployed.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { setImage } from '../activities/manifest/set-image.ts';
import { parseImage } from '../domain/image.ts';
import { matcher } from '../policies/judges.ts';

interface Workflow {
  file: string;
  on: Record<string, { inputs?: Record<string, unknown>; branches?: string | string[]; tags?: unknown } | null>;
  jobs: Record<string, { name?: string; strategy?: { matrix?: unknown }; uses?: string } | null>;
}

export function workflowsIn(folder: string): Workflow[] {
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

export function runsOnEveryPush({ on, file }: Workflow, branch: string): boolean {
  const { branches, tags, ...filters } = on.push ?? {};
  const isForBranch = branches ? matcher([branches].flat())(branch) : !tags;
  return 'push' in on && isForBranch && Object.keys(filters).length === 0 && !/deploy|release|publish/i.test(file);
}

/** `names` is absent where they cannot be known before the workflow runs. */
export const checkNames = ({ jobs }: Workflow): { id: string; names?: string[] }[] =>
  Object.entries(jobs).map(([id, job]) => {
    const name = String(job?.name ?? id);
    const { include, exclude, ...axes } = Object(job?.strategy?.matrix);
    const isPlain = Object.values(axes).every(
      (values) => Array.isArray(values) && values.every((value) => typeof value !== 'object'),
    );
    if (!job || 'if' in job || job.uses || name.includes('${{') || include || exclude || !isPlain) return { id };
    const rows = (Object.values(axes) as unknown[][]).reduce<unknown[][]>(
      (all, values) => all.flatMap((row) => values.map((value) => [...row, value])),
      [[]],
    );
    return { id, names: rows.map((row) => (row.length > 0 ? `${name} (${row.join(', ')})` : name)) };
  });

/** For each environment, the one YAML file of its name in which Belay could set an image named like the service. */
export function manifestsOf(
  service: string,
  root: string,
  files: string[],
): { image?: string; paths: Record<string, string> } {
  const found = { image: undefined as string | undefined, paths: {} as Record<string, string> };
  for (const [environment, word] of Object.entries({ staging: /\bstag(e|ing)\b/i, production: /\bprod(uction)?\b/i })) {
    const editable = files
      .filter((file) => word.test(file) && !file.startsWith('.'))
      .flatMap((file) => {
        try {
          const source = readFileSync(join(root, file));
          const named = [...source.toString().matchAll(/\b(?:image|repository|newName):\s*["']?([\w./:@-]+)/g)].map(
            ([, image]) => parseImage(image ?? '')?.repository,
          );
          const repository = named.find((each) => each?.endsWith(`/${service.toLowerCase()}`));
          return repository && setImage(source, { file, image: `${repository}:tag` })
            ? [{ file, image: `${repository}:{sha}` }]
            : [];
        } catch {
          return [];
        }
      });
    const [only] = editable;
    if (!only || editable.length > 1 || (found.image ?? only.image) !== only.image) continue;
    found.image = only.image;
    found.paths[environment] = only.file;
  }
  return found;
}

export function dispatchable(workflows: Workflow[]) {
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

export function testCommand(root: string) {
  const known: [string, { setup?: string; run: string }][] = [
    ['package-lock.json', { setup: 'npm ci', run: 'npm test' }],
    ['pnpm-lock.yaml', { setup: 'pnpm install --frozen-lockfile', run: 'pnpm test' }],
    ['yarn.lock', { setup: 'yarn install --frozen-lockfile', run: 'yarn test' }],
    ['package.json', { setup: 'npm install', run: 'npm test' }],
    ['go.mod', { run: 'go test ./...' }],
    ['Cargo.toml', { run: 'cargo test' }],
    ['uv.lock', { setup: 'uv sync --locked', run: 'uv run pytest' }],
    ['pytest.ini', { run: 'python3 -m pytest' }],
    ['Makefile', { run: 'make test' }],
  ];
  return known.find(([file]) => existsSync(join(root, file)))?.[1];
}
