import type { ReactNode } from 'react';
import type { Status } from '../../domain/run.ts';
import { roughDuration, short } from '../../domain/text.ts';
import { type StoryLine, toneOf } from '../../domain/views.ts';
import { to } from '../data/route.ts';
import { store } from '../data/store.ts';

export type Tone = StoryLine['tone'] | 'moving';

/** A tone has a shape as well as a colour. */
export const Mark = ({ tone }: { tone: Tone }) => (
  <span className={`mark ${tone}`} aria-hidden>
    {{ good: '✓', bad: '✕', waiting: '!', moving: '●', plain: '○' }[tone]}
  </span>
);

export const Badge = ({ tone, children }: { tone: Tone; children: ReactNode }) => (
  <span className={`badge ${tone}`}>
    <Mark tone={tone} />
    {children}
  </span>
);

export const StatusBadge = ({ status }: { status: Status }) => (
  <Badge tone={status === 'running' ? 'moving' : toneOf(status)}>{status}</Badge>
);

export const Sha = ({ sha }: { sha: string | null | undefined }) => <code title={sha ?? undefined}>{short(sha)}</code>;

export const RunLink = ({ id, children }: { id: string; children?: ReactNode }) => (
  <a href={to('runs', id)}>{children ?? id}</a>
);

/** The address is someone else's text, so it is a link only if it leads to a web page. */
export const Outside = ({ url, children }: { url: string; children: ReactNode }) =>
  /^https?:\/\//i.test(url) ? (
    <a href={url} target="_blank" rel="noreferrer" className="outside">
      {children}
    </a>
  ) : (
    children
  );

/** Belay's own sentences put commands in backticks. */
export const Sentence = ({ text }: { text: string }) =>
  text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece));

const tick = store(0);
setInterval(() => tick.set(Date.now()), 10_000);

export function Ago({ at }: { at: string | number }) {
  tick.useValue();
  const date = new Date(at);
  const ms = Date.now() - date.getTime();
  const span = roughDuration(Math.abs(ms));
  return (
    <time dateTime={date.toISOString()} title={date.toString()}>
      {Math.abs(ms) < 10_000 ? 'just now' : ms > 0 ? `${span} ago` : `in ${span}`}
    </time>
  );
}

export const number = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 1 });
export const percent = (share: number): string => `${Number((share * 100).toPrecision(share < 0.1 ? 2 : 3))}%`;
