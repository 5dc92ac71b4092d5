// Tasks as people and planners write them in JSON, and what must hold of any list of tasks.
import { createHash } from 'node:crypto';
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { MOST_TASKS, slug, type Task } from './board.ts';
import { InputError, messageOf } from './errors.ts';

const MOST_TASK_CHARACTERS = 20_000;

/** JSON can spell what a file cannot hold, and git takes no NUL in a message. */
const plain = z.string().transform((text) =>
  stripVTControlCharacters(text)
    .replace(/[^\P{Cc}\n\t]/gu, '')
    .trim(),
);
const filled = plain.pipe(z.string().min(1, 'it is empty'));
const orBlank = <Value extends z.ZodType>(value: Value) =>
  z.preprocess((given) => (typeof given === 'string' && !given.trim() ? null : given), value.nullish());
const id = z.union([filled, z.number()], 'must be text or a number').transform(String);
const oneOrMore = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (value == null || value === '' ? [] : [value].flat()), z.array(item)).default([]);

/** Other runners keep keys of their own here, so unknown ones are passed over. */
const Story = z.object({
  id,
  title: filled,
  description: plain.nullish(),
  acceptanceCriteria: oneOrMore(plain),
  notes: plain.nullish(),
  priority: orBlank(z.coerce.number('must be a number, lowest first')),
  passes: orBlank(z.union([z.boolean(), z.stringbool()], 'must be true or false')),
  dependsOn: oneOrMore(id),
});

/** A slug that tells names apart even if they are long, or not in Latin letters. One that is `simple` needs no hash. */
export const distinctSlug = (name: string, simple = /^[\w .-]{1,30}$/): string =>
  simple.test(name)
    ? slug(name)
    : `${slug(name.slice(0, 24))}-${createHash('sha256').update(name).digest('hex').slice(0, 4)}`;

export function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const line = position ? `:${text.slice(0, Number(position)).split('\n').length}` : '';
    throw new InputError(`${file}${line}: this is not JSON (${messageOf(error).replace(/\s+/g, ' ')}). Correct it.`);
  }
}

const squashed = (key: string) => key.toLowerCase().replace(/[^a-z]/g, '');
const KEYS = new Map(Object.keys(Story.shape).map((key) => [squashed(key), key]));

/** `depends_on` is `dependsOn`: passing it over would start a task too early. */
export const withKnownKeys = (story: unknown): unknown =>
  story && typeof story === 'object' && !Array.isArray(story)
    ? Object.fromEntries(Object.entries(story).map(([key, value]) => [KEYS.get(squashed(key)) ?? key, value]))
    : story;

/** By priority, and else as listed. */
export function tasksOf(stories: unknown[], placeOf: (index: number) => string): Task[] {
  const parsed = stories.map((story, index) => {
    const { data, error } = Story.safeParse(withKnownKeys(story), { reportInput: true });
    if (data) return data;
    const [{ path, input, message }] = error.issues as [z.core.$ZodIssue];
    const problem = input == null ? 'is missing' : `is wrong: ${message}`;
    throw new InputError(`${placeOf(index)}: ${path.join('.') || 'the task'} ${problem}. Correct it.`);
  });
  return parsed
    .sort((a, b) => (a.priority ?? Number.MAX_VALUE) - (b.priority ?? Number.MAX_VALUE))
    .map(({ id, title, description, acceptanceCriteria, notes, passes, dependsOn }) => {
      const criteria = acceptanceCriteria.map((each) => `\n- ${each}`).join('');
      const parts = [description, criteria && `Acceptance criteria:${criteria}`, notes];
      const text = parts.flatMap((part) => part || []).join('\n\n');
      return { id, title: title.replace(/\s+/g, ' '), text, dependsOn, ...(passes && { isDone: true }) };
    });
}

/** `known` are the ids of the tasks that these join. */
export function checkTasks(tasks: Task[], file: string, known: string[] = []): void {
  const complaint = (problem: string) => new InputError(`${file}: ${problem}`);
  if (tasks.length + known.length > MOST_TASKS)
    throw complaint(`that makes ${tasks.length + known.length} tasks, and the limit is ${MOST_TASKS}. Split it.`);
  const byId = new Map<string, Task>();
  for (const task of tasks) {
    if (!/^\P{Cc}{1,100}$/u.test(task.id)) throw complaint('an id must be one line of at most 100 characters.');
    if (byId.has(task.id) || known.includes(task.id))
      throw complaint(`two tasks have the id "${task.id}". Give each its own.`);
    if (task.title.length + task.text.length > MOST_TASK_CHARACTERS)
      throw complaint(`${task.id} is longer than the limit of ${MOST_TASK_CHARACTERS} characters. Shorten it.`);
    byId.set(task.id, task);
  }
  const checked = new Set(known);
  const visit = ({ id, dependsOn }: Task, chain: string[]) => {
    if (chain.includes(id)) throw complaint(`tasks wait in a circle: ${[...chain, id].join(' on ')}. Break it.`);
    for (const other of dependsOn) {
      if (checked.has(other)) continue;
      if (!byId.has(other)) throw complaint(`${id} depends on "${other}", which is not a task. Correct it.`);
      visit(byId.get(other) as Task, [...chain, id]);
    }
    checked.add(id);
  };
  for (const task of tasks) visit(task, []);
}
