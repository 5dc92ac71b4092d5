import { appendFileSync, mkdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

const MOST_PER_ACTION = 5 * 1024 * 1024;

/** Commands' output, a file per action. It stays out of the ledger and of Temporal's history. */
export class Logs {
  private readonly written = new Map<string, { action: string; characters: number }>();

  constructor(private readonly folder: string) {}

  append = (run: string, action: string, text: string): void => {
    const last = this.written.get(run);
    const before = last?.action === action ? last.characters : 0;
    if (before > MOST_PER_ACTION) return;
    const characters = before + text.length;
    this.written.set(run, { action, characters });
    try {
      if (before === 0) mkdirSync(join(this.folder, run), { recursive: true });
      appendFileSync(this.fileOf(action), characters > MOST_PER_ACTION ? `${text}[cut at 5 MiB]\n` : text);
    } catch {
      // A full disk must not break a deploy that is under way.
    }
  };

  read(action: string): Promise<string> {
    return readFile(this.fileOf(action), 'utf8').catch(() => '');
  }

  forget(run: string): void {
    this.written.delete(run);
  }

  /** An action's id is its run, a slash and its step. */
  private fileOf(action: string): string {
    return join(this.folder, `${action}.log`);
  }
}
