import { stripVTControlCharacters } from 'node:util';

/** Anything shorter would blot out ordinary words and numbers. */
const SHORTEST = 6;
const MASK = '[redacted]';
const LONGEST_LINE = 64 * 1024;

/** Known secret values, to be kept out of everything that Belay stores or sends. */
export class Secrets {
  private readonly forms = new Set<string>();
  private pattern?: RegExp;
  private longest = 0;

  add(value: string): void {
    const encoded = [
      encodeURIComponent(value),
      Buffer.from(value).toString('base64').replace(/.?=+$/, ''),
      JSON.stringify(value).slice(1, -1),
    ];
    // Output is redacted line by line, so each line of a key is a secret of its own.
    const forms = value.length < SHORTEST ? [] : [...value.split(/\r?\n/).map((line) => line.trim()), ...encoded];
    for (const form of forms) if (form.length >= SHORTEST) this.forms.add(form);
    this.pattern = undefined;
  }

  redact = (text: string): string => {
    if (this.forms.size === 0) return text;
    if (!this.pattern) {
      const longestFirst = [...this.forms].sort((a, b) => b.length - a.length);
      this.longest = longestFirst[0]?.length ?? 0;
      this.pattern = new RegExp(longestFirst.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'), 'g');
    }
    // Colour codes in the middle of a secret would hide it from the pattern, and from no reader.
    return stripVTControlCharacters(text).replace(this.pattern, MASK);
  };

  /** Redacts a stream of bytes, in which a secret may be split between chunks. */
  stream(emit: (text: string) => void): { write(chunk: Uint8Array): void; end(): void } {
    const decoder = new TextDecoder();
    let held = '';
    return {
      write: (chunk) => {
        held += decoder.decode(chunk, { stream: true });
        let ready = held.lastIndexOf('\n') + 1;
        if (held.length - ready > LONGEST_LINE) {
          held = this.redact(held);
          ready = Math.max(0, held.length - this.longest);
        }
        if (ready > 0) emit(this.redact(held.slice(0, ready)));
        held = held.slice(ready);
      },
      end: () => {
        if (held) emit(`${this.redact(held)}\n`);
      },
    };
  }
}
