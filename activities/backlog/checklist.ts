import type { Backlog, Task } from '../../domain/board.ts';
import { InputError } from '../../domain/errors.ts';
import { distinctSlug } from '../../domain/tasks.ts';

const ITEM = /^([ \t]*)(?:(?:[-*+•–]|\d+[.)])\s*)?\[(\s*|\s*[^\]\s]\s*)\](?![(:[])\s*(.*)$/;
const FENCE = /^\s*(```|~~~)/;
const LEADING_ID = /^\**([A-Za-z][A-Za-z]*-?\d[\w.]*)\**:\**\s+(.+)/;
const DEPENDENCIES = /\s*\((?:depends on|after):\s*([^)]*)\)/i;

const widthOf = (line: string) => (/^[ \t]*/.exec(line)?.[0] ?? '').replaceAll('\t', '    ').length;

/** Each outermost checkbox is a task, with whatever is indented below it. All else is the spec. */
export function readChecklist(source: string, file: string): Omit<Backlog, 'title'> {
  const items: { line: string; isDone: boolean; indent: number; body: string[] }[] = [];
  const spec: string[] = [];
  let open: (typeof items)[number] | undefined;
  let fence: string | undefined;
  const lines = source.replace(/<!--[\s\S]*?-->/g, (comment) => comment.replace(/[^\n]/g, '')).split('\n');
  for (const [index, line] of lines.entries()) {
    const item = fence ? null : ITEM.exec(line);
    // One stray space does not nest an item.
    if (open && line.trim() && !fence && widthOf(line) <= open.indent + Number(!!item)) open = undefined;
    const mark = FENCE.exec(line)?.[1];
    if (mark && (fence ?? mark) === mark) fence = fence ? undefined : mark;
    if (open || !item) {
      (open?.body ?? spec).push(line.trimEnd());
      continue;
    }
    const [, , box = '', title = ''] = item;
    if (!/^[xX✓✔]?$/.test(box.trim())) {
      if (/^\s*\[/.test(line)) spec.push(line);
      else throw new InputError(`${file}:${index + 1}: [${box}] is neither [ ] nor [x]. Use one of them.`);
    } else if (!title.trim()) throw new InputError(`${file}:${index + 1}: this task has no title. Add one.`);
    else {
      open = { line: title.replace(/\s+/g, ' ').trim(), isDone: box.trim() !== '', indent: widthOf(line), body: [] };
      items.push(open);
    }
  }
  return { spec: spec.join('\n').trim(), tasks: items.map(taskOf) };
}

function taskOf({ line, isDone, body }: { line: string; isDone: boolean; body: string[] }): Task {
  const dependsOn = DEPENDENCIES.exec(line)?.[1]?.match(/[^\s,;]+/g) ?? [];
  const rest = line.replace(DEPENDENCIES, '');
  const [, id = idFor(rest), title = rest] = LEADING_ID.exec(rest) ?? [];
  const margin = Math.min(...body.filter(Boolean).map((each) => each.search(/\S/)));
  const text = body.map((each) => each.slice(margin)).join('\n');
  return { id, title, text: text.trim(), dependsOn, ...(isDone && { isDone }) };
}

/** From its words and not its place, so that adding a task above it does not make it another. */
function idFor(written: string): string {
  const title = written.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/[–—]/g, '-');
  return distinctSlug(title, /^[a-z0-9 ]{1,30}$/i);
}
