// Reads a backlog in any of its three forms.
import { readdirSync, statSync } from 'node:fs';
import { basename, extname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import type { Backlog } from '../../domain/board.ts';
import { InputError, messageOf } from '../../domain/errors.ts';
import { checkTasks, parseJson, tasksOf, withKnownKeys } from '../../domain/tasks.ts';
import { readChecklist } from './checklist.ts';
import { readText } from './text.ts';

const TASK_FILE = /\.(md|markdown|txt|json)$/i;
const NO_TASK = /^([._~]|readme\.)|~$/i;
const HEADING = /^#+[ \t]*(.+)$/m;

const words = z.string().catch('');
const Prd = z.object({ project: words, description: words, branchName: words, userStories: z.array(z.unknown()) });

export const nameOf = (path: string): string => basename(resolve(path), extname(path));

/** `branch` is the one that the backlog asks for. */
export function readBacklog(path: string): Backlog & { branch?: string } {
  const backlog = statSync(path, { throwIfNoEntry: false })?.isDirectory() ? readFolder(path) : readFile(path);
  checkTasks(backlog.tasks, path);
  return backlog;
}

function readFile(file: string) {
  const text = readText(file);
  if (/\.json$/i.test(file) || /^\s*\{/.test(text)) return readPrd(text, file);
  const { spec, tasks } = readChecklist(text, file);
  if (tasks.length > 0) return { title: HEADING.exec(spec)?.[1]?.trim() ?? nameOf(file), spec, tasks };
  throw new InputError(`${file} has no task, such as "- [ ] Add a login page". If it is a spec, give it as --spec.`);
}

function readPrd(text: string, file: string) {
  const written = parseJson(text, file);
  const { data } = Prd.safeParse(Array.isArray(written) ? { userStories: written } : written);
  if (!data) throw new InputError(`${file} has no list named userStories. Add it.`);
  const tasks = tasksOf(data.userStories, (index) => `${file}: userStories[${index}]`);
  const spec = data.description.trim();
  if (tasks.length === 0 && !spec) throw new InputError(`${file} has no user story, and no description to plan from.`);
  return { title: data.project.trim() || nameOf(file), spec, tasks, branch: data.branchName.trim() || undefined };
}

/** A file is a task, in the order of their names. A README is the spec. */
function readFolder(folder: string): Backlog {
  const all = readdirSync(folder).filter((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.isFile());
  const names = all.filter((name) => !NO_TASK.test(name)).sort(new Intl.Collator('en', { numeric: true }).compare);
  const other = names.find((name) => !TASK_FILE.test(name) && !/^(thumbs\.db|desktop\.ini)$/i.test(name));
  if (other)
    throw new InputError(`${join(folder, other)} is not a .md, .txt or .json file. Rename it, or move it away.`);
  const files = names.filter((name) => TASK_FILE.test(name)).map((name) => join(folder, name));
  if (files.length === 0) throw new InputError(`${folder} holds no task file. Add a .md, .txt or .json file for each.`);
  const readme = all.find((name) => /^readme\./i.test(name));
  return {
    title: nameOf(folder),
    spec: readme ? readText(join(folder, readme)).trim() : '',
    tasks: tasksOf(files.map(storyIn), (index) => files[index] as string),
  };
}

function storyIn(file: string): unknown {
  const text = readText(file);
  if (/\.json$/i.test(file)) return { id: nameOf(file), ...Object(withKnownKeys(parseJson(text, file))) };
  const { given, rest } = frontMatterOf(text, file);
  const body = rest.replace(/[ \t]+$/gm, '').trim();
  if (!body && !given.title) throw new InputError(`${file} is empty. Describe the task, or remove the file.`);
  const [first = ''] = body.split('\n', 1);
  const title = HEADING.exec(first)?.[1];
  const description = title || (!given.title && first.length <= 100) ? body.slice(first.length) : body;
  return { id: nameOf(file), title: title ?? (first.length <= 100 ? first : nameOf(file)), description, ...given };
}

function frontMatterOf(text: string, file: string): { given: Record<string, unknown>; rest: string } {
  const [head, front = ''] = /^\s*---[ \t]*(\n(?:.*\n)*?)[ \t]*---[ \t]*(?:\n|$)/.exec(text) ?? [];
  if (!head && /^\s*---[ \t]*\n/.test(text))
    throw new InputError(`${file}: its front matter has no end. Add a line of ---.`);
  try {
    // As text, or the task 001 would become 1.
    const keys = parse(front, { schema: 'failsafe', customTags: ['null'], merge: true, logLevel: 'error' }) ?? {};
    if (typeof keys !== 'object' || Array.isArray(keys)) throw new Error('It has no keys');
    const filled = Object.entries(Object(withKnownKeys(keys))).filter(([, value]) => value !== null);
    return { given: Object.fromEntries(filled), rest: text.slice(head?.length) };
  } catch (error) {
    throw new InputError(
      `${file}: its front matter cannot be read. ${messageOf(error).replace(/:\n[\s\S]*/, '')}. Correct it.`,
    );
  }
}
