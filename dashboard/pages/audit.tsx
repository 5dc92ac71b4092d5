import { type FormEvent, useEffect, useState } from 'react';
import { type AuditPage, type ChainView, MOST_EXPORTED } from '../../domain/views.ts';
import { get, query, request } from '../data/api.ts';
import { useAction } from '../data/use-action.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Facts, Heading, Loaded, Panel } from '../parts/layout.tsx';
import { Ago, Badge, number, RunLink } from '../parts/text.tsx';

/** A check replays every entry, so a longer ledger waits to be asked. */
const CHECKED_UNASKED = 20_000;

type Search = { text?: string; run?: string };

function Chain({ entries, hash, last, isChecking }: ChainView) {
  const [act, isBusy] = useAction();
  const [isDue] = useState(last?.entries !== entries && entries <= CHECKED_UNASKED);
  useEffect(() => void (isDue && get('/audit').catch(() => {})), [isDue]);
  const state = last ? (
    <>
      <Badge tone={last.ok ? 'good' : 'bad'}>{last.ok ? 'intact' : 'damaged'}</Badge>{' '}
      {last.ok ? `up to entry ${number(last.entries)}` : `${last.problem}. Restore it from a backup`} · checked{' '}
      <Ago at={last.at} />
    </>
  ) : (
    <Badge tone="plain">not checked since Belay started</Badge>
  );
  const button = (
    <button type="button" disabled={isBusy || isChecking} onClick={() => act(() => get('/audit'))}>
      {isBusy || isChecking ? 'Verifying…' : 'Verify now'}
    </button>
  );
  return (
    <Panel title="Hash chain" aside={button}>
      <Facts
        rows={[
          ['state', state],
          ['entries', number(entries)],
          ['latest hash', <code key="hash">{hash}</code>],
        ]}
      />
    </Panel>
  );
}

function Entry({ seq, at, run, type, says, body, hash }: AuditPage['entries'][number]) {
  return (
    <details>
      <summary>
        <code className="muted">{seq}</code>
        <time dateTime={at}>{new Date(at).toLocaleString('sv-SE')}</time>
        <code className="line">{type}</code>
        <span className="muted line">{run}</span>
        <span className="says line">{says}</span>
      </summary>
      <pre>{body}</pre>
      <small className="muted">
        {run && <RunLink id={run} />} <code>{hash}</code>
      </small>
    </details>
  );
}

/** The server looks for a moment at a time, so this asks again until it has a screenful or has looked at everything. */
function Entries({ search }: { search: Search }) {
  const [{ entries, next }, setFound] = useState<Omit<AuditPage, 'next'> & { next?: number | null }>({ entries: [] });
  const [wanted, setWanted] = useState(50);
  const [error, setError] = useState<Error>();
  const isLooking = next !== null && entries.length < wanted;
  useEffect(() => {
    if (!isLooking) return;
    const leaving = new AbortController();
    get<AuditPage>(`/audit/entries${query({ ...search, before: next })}`, leaving.signal).then(
      (page) => setFound((before) => ({ entries: [...before.entries, ...page.entries], next: page.next })),
      (error) => leaving.signal.aborted || setError(error),
    );
    return () => leaving.abort();
  }, [search, next, isLooking]);

  return (
    <div className="entries">
      {entries.map((entry) => (
        <Entry key={entry.seq} {...entry} />
      ))}
      {isLooking && (
        <Empty>{error?.message ?? `Searching${next ? `, with ${number(next)} entries to go` : ''}…`}</Empty>
      )}
      {next === null && entries.length === 0 && <Empty>No entry matches.</Empty>}
      {!isLooking && next !== null && (
        <button type="button" className="more" onClick={() => setWanted(entries.length + 1)}>
          Show older
        </button>
      )}
    </div>
  );
}

async function download(search: Search, format: string): Promise<string> {
  const file = await (await request(`/audit/export${query({ ...search, format })}`)).blob();
  const link = Object.assign(document.createElement('a'), {
    href: URL.createObjectURL(file),
    download: `belay-audit.${format}`,
  });
  link.click();
  URL.revokeObjectURL(link.href);
  return `Exported the newest matching entries, up to ${number(MOST_EXPORTED)}.`;
}

export function Audit({ subject }: { subject?: string }) {
  const chain = useView<ChainView>('/audit/chain', { paceMs: 500, everyMs: 1000 });
  const [{ search, times }, setAsked] = useState({ search: { run: subject } as Search, times: 0 });
  const [act, isBusy] = useAction();
  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const [text, run] = ['text', 'run'].map((name) => String(form.get(name)).trim());
    setAsked({ search: { text, run }, times: times + 1 });
  }
  const exports = ['csv', 'jsonl'].map((format) => (
    <button key={format} type="button" disabled={isBusy} onClick={() => act(() => download(search, format))}>
      Export {format.toUpperCase()}
    </button>
  ));
  return (
    <>
      <Heading title="Audit" />
      <Loaded view={chain}>{(chain) => <Chain {...chain} />}</Loaded>
      <Panel title="Entries" aside={exports}>
        <form className="search" onSubmit={submit}>
          <input
            name="text"
            type="search"
            aria-label="Text"
            placeholder="A person, commit, rule, type…"
            maxLength={500}
          />
          <input name="run" aria-label="Run" placeholder="Run" defaultValue={subject} maxLength={500} />
          <button type="submit">Search</button>
        </form>
        <Entries key={times} search={search} />
      </Panel>
    </>
  );
}
