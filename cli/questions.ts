import { createInterface } from 'node:readline/promises';
import { messageOf } from '../domain/errors.ts';
import { Serial } from '../domain/serial.ts';
import type { ApprovalView } from '../domain/views.ts';
import { get, post } from './client.ts';
import { progress } from './output.ts';
import * as render from './render.ts';

/** Shows each question with its evidence, and on a terminal takes the answer. `belay approve` works all the while. */
export class Questions {
  private readonly turns = new Serial();
  private readonly seen = new Set<string>();
  private asking?: { id: string; moot: AbortController };

  constructor(private readonly run: string) {}

  async look(): Promise<void> {
    const isTerminal = process.stdin.isTTY && process.stderr.isTTY;
    const open = await get<ApprovalView[]>('/approvals', { peek: isTerminal ? undefined : 1 }).catch(() => []);
    if (!open.some(({ id }) => id === this.asking?.id)) this.close();
    for (const approval of open.filter(({ id, run }) => run.startsWith(this.run) && !this.seen.has(id))) {
      this.seen.add(approval.id);
      if (isTerminal)
        this.turns
          .run(() => this.ask(approval))
          .catch((error) => error.name === 'AbortError' || progress(messageOf(error)));
      else progress(render.approval(approval));
    }
  }

  close = (): void => this.asking?.moot.abort();

  private async ask(approval: ApprovalView): Promise<void> {
    const { id, reasons } = approval;
    if (!(await get<ApprovalView[]>('/approvals')).some((open) => open.id === id)) return;
    progress(render.approval(approval));
    const moot = new AbortController();
    this.asking = { id, moot };
    const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
    const isQuestion = reasons.some(({ rule }) => rule === 'question');
    const prompt = isQuestion ? 'Your answer: ' : 'Approve? y or n, then any comment: ';
    try {
      for (;;) {
        const typed = (await terminal.question(prompt, { signal: moot.signal })).trim();
        const [, verdict, comment] = (isQuestion ? /^()(.+)/ : /^(y|n)(?:es|o)?\b[\s,:]*(.*)/i).exec(typed) ?? [];
        if (verdict === undefined) continue;
        const verb = verdict.toLowerCase() === 'n' ? 'reject' : 'approve';
        return void (await post(`/approvals/${id}/${verb}`, { comment: comment?.slice(0, 500) || undefined }));
      }
    } finally {
      terminal.close();
    }
  }
}
