import { Hono } from 'hono';
import { stream } from 'hono/streaming';
import { z } from 'zod';
import { clip, short } from '../../domain/text.ts';
import { type Audit, type AuditEntry, type AuditPage, type ChainView, iso, MOST_EXPORTED } from '../../domain/views.ts';
import { csvRow } from '../../policies/spreadsheet.ts';
import { audit } from '../ledger/audit.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { search } from '../ledger/search.ts';
import { parse, type SignedIn, whole, word } from './requests.ts';
import { storyOf } from './story.ts';

const PAGE = 100;
/** A search that has not filled a page by then says how far it got. */
const SEARCH_MS = 80;
const LONGEST_BODY = 4000;

const SearchQuery = z.strictObject({ text: word.optional(), run: word.optional(), before: whole.optional() });
const ExportQuery = SearchQuery.extend({ format: z.enum(['csv', 'jsonl']).default('csv') });

/** As a run's story puts it, or else field by field. */
function inWords({ seq, body }: AuditEntry): string {
  const event = JSON.parse(body);
  const lines = storyOf([{ seq, at: 0, event }]).map(({ text }) => text);
  const { type: _, run: __, ...fields } = event;
  const field = ([name, value]: [string, unknown]) =>
    `${name} ${typeof value === 'string' ? short(value) : JSON.stringify(value)}`;
  return event.notice?.text ?? (lines.length > 0 ? lines : Object.entries(fields).map(field)).join(' · ');
}

const FORMATS = {
  csv: {
    type: 'text/csv',
    // The byte order mark tells Excel that this is UTF-8.
    head: `\ufeff${csvRow(['seq', 'at', 'run', 'type', 'says', 'event', 'hash'])}`,
    row: (entry: AuditEntry) =>
      csvRow([entry.seq, entry.at, entry.run, entry.type, inWords(entry), entry.body, entry.hash]),
  },
  jsonl: {
    type: 'application/x-ndjson',
    head: '',
    row: ({ seq, at, body, hash }: AuditEntry) => `{"seq":${seq},"at":"${at}","event":${body},"hash":"${hash}"}\n`,
  },
};

export function auditRoutes(ledger: Ledger) {
  let last: ChainView['last'];
  /** A check replays the whole ledger, so whoever asks meanwhile shares it. */
  let checking: Promise<Audit> | undefined;

  async function check(): Promise<Audit> {
    const found = await audit(ledger);
    last = { ...found, at: iso(ledger.now()) };
    checking = undefined;
    return found;
  }

  return new Hono<SignedIn>()
    .get('/audit', async (c) => {
      checking ??= check();
      return c.json(await checking);
    })
    .get('/audit/chain', (c) =>
      c.json<ChainView>({ entries: ledger.lastSeq, hash: ledger.lastHash, isChecking: !!checking, last }),
    )
    .get('/audit/entries', async (c) => {
      const deadline = performance.now() + SEARCH_MS;
      const found: AuditEntry[] = [];
      let next = 1;
      for await (const { entries, reached } of search(ledger, parse(SearchQuery, c.req.query()))) {
        found.push(...entries);
        next = found.length > PAGE ? (found[PAGE - 1] as AuditEntry).seq : reached;
        if (found.length >= PAGE || performance.now() > deadline) break;
      }
      const entries = found
        .slice(0, PAGE)
        .map((entry) => ({ ...entry, says: clip(inWords(entry), 500), body: clip(entry.body, LONGEST_BODY) }));
      return c.json<AuditPage>({ entries, next: next > 1 ? next : null });
    })
    .get('/audit/export', (c) => {
      const { format, ...query } = parse(ExportQuery, c.req.query());
      const { type, head, row } = FORMATS[format];
      c.header('content-type', `${type}; charset=utf-8`);
      c.header('content-disposition', `attachment; filename="belay-audit.${format}"`);
      return stream(c, async (out) => {
        await out.write(head);
        let left = MOST_EXPORTED;
        for await (const { entries } of search(ledger, query)) {
          await out.write(entries.slice(0, left).map(row).join(''));
          left -= entries.length;
          if (left <= 0 || out.aborted) return;
        }
      });
    });
}
