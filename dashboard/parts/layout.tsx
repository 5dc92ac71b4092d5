import { type ReactNode, useState } from 'react';
import { Unreachable } from '../data/api.ts';
import type { View } from '../data/use-view.ts';
import { number, Sentence } from './text.tsx';

type Titled = { title: ReactNode; aside?: ReactNode; children?: ReactNode };

export const Heading = ({ title, children }: Titled) => (
  <header className="heading">
    <h1>{title}</h1>
    {children}
  </header>
);

export const Panel = ({ title, aside, children }: Titled) => (
  <section className="panel">
    <header>
      <h2>{title}</h2>
      {aside && <div className="aside">{aside}</div>}
    </header>
    {children}
  </section>
);

export const Empty = ({ children }: { children: string }) => (
  <p className="empty">
    <Sentence text={children} />
  </p>
);

/** Keeps what it last had while Belay cannot be reached: the banner says how old that is. */
export function Loaded<T>({ view: { data, error }, children }: { view: View<T>; children: (data: T) => ReactNode }) {
  const isTold = error instanceof Unreachable && data !== undefined;
  return (
    <>
      {error && !isTold && (
        <p className="empty bad" role="alert">
          <Sentence text={error.message} />
        </p>
      )}
      {data === undefined ? !error && <p className="empty loading">Loading…</p> : children(data)}
    </>
  );
}

/** The first of a long list, and a button for more. */
export function useFirst<T>(items: T[], step = 40): [shown: T[], more: ReactNode] {
  const [most, setMost] = useState(step);
  const more = items.length > most && (
    <button type="button" className="more" onClick={() => setMost(most + step)}>
      Show more ({number(items.length - most)} left)
    </button>
  );
  return [items.slice(0, most), more];
}

/** A box that narrows a list of services. */
export function useServiceFilter(): [matches: (view: { service: string }) => boolean, box: ReactNode] {
  const [text, setText] = useState('');
  return [
    ({ service }) => service.toLowerCase().includes(text.trim().toLowerCase()),
    <input
      key="filter"
      type="search"
      aria-label="Filter services"
      placeholder="Filter services"
      value={text}
      onChange={({ target }) => setText(target.value)}
    />,
  ];
}

export const Table = ({ columns, children }: { columns: string[]; children: ReactNode }) => (
  <div className="scrolls">
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column}>{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </div>
);

export const Facts = ({ rows }: { rows: [label: string, value: ReactNode][] }) => (
  <dl className="facts">
    {rows.map(([label, value], index) => (
      <div key={index}>
        <dt>{label}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);
