// Coding runs against a running Belay, with an agent that runs whatever lines of its prompt start with "% ".
import { join } from 'node:path';
import { openSandbox } from '../../activities/process/sandbox.ts';
import { findTemporal } from '../../main/temporal-program.ts';
import { eventually } from './processes.js';

export const OBEDIENT = `sh -c "$(sed -n 's/^| % //p')"`;
/** True in a session that repairs. */
export const REPAIRING = `grep -q '^## Why the work' "$BELAY_PROMPT"`;

export const script = (lines) =>
  `Do this:\n${[lines]
    .flat()
    .map((line) => `% ${line}`)
    .join('\n')}`;

export async function requireSandbox() {
  const { isolation } = await openSandbox({ hidden: [], readOnly: [] });
  if (isolation.is === 'none') throw new Error(isolation.why);
  await findTemporal(() => {});
}

let branches = 0;

/** `tasks` gives each task's lines of shell by its id. */
export async function startWork(project, tasks, { method, spec = '', dependsOn = {}, ...more } = {}) {
  const listed = Object.entries(tasks).map(([id, lines]) => ({
    id,
    title: `Do ${id}`,
    text: script(lines),
    dependsOn: dependsOn[id] ?? [],
  }));
  const started = await project.api('/work', {
    backlog: { title: 'Work', spec, tasks: listed },
    from: { path: join(project.clone, '.git'), commit: project.git('rev-parse', 'HEAD') },
    branch: `case-${branches++}`,
    method: { agent: OBEDIENT, check: './ci.sh', ...method },
    ...more,
  });
  if (started.error) throw new Error(started.error);
  return following(project, started);
}

export function following(project, { run: id, branch }) {
  return {
    id,
    branch,
    approval: () =>
      eventually(
        'an approval',
        async () => (await project.api('/approvals')).find(({ run }) => run.startsWith(id)),
        100_000,
      ),
    titles: () => project.git('log', '--reverse', '--format=%s', `HEAD..${branch}`).split('\n'),
    file: (path) => project.git('show', `${branch}:${path}`),
    async logs() {
      const workers = (await project.api('/runs')).filter((run) => run.id.startsWith(id));
      const logs = await Promise.all(workers.map((run) => project.api(`/runs/${run.id}/logs`)));
      return logs
        .flat()
        .map(({ output }) => output)
        .join('');
    },
    async ended() {
      let run = { story: [] };
      while (!run.endedAt) run = await project.api(`/runs/${id}?after=${run.story.at(-1)?.seq ?? 0}`);
      return { ...run, ...(await project.api(`/work/${id}`)) };
    },
  };
}
