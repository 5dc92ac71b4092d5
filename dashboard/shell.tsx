import { Component, type ReactNode, useEffect, useRef } from 'react';
import { HEARTBEAT_MS, type Summary } from '../domain/views.ts';
import { Banners, ConnectionBanner, Receipt } from './banners.tsx';
import { signOut } from './data/api.ts';
import { followNews } from './data/news.ts';
import { to, useRoute } from './data/route.ts';
import { NO_SUMMARY, SummaryContext } from './data/summary.ts';
import { useAction } from './data/use-action.ts';
import { useView } from './data/use-view.ts';
import { Halt } from './halt.tsx';
import icon from './icon.svg';
import { Approvals } from './pages/approvals.tsx';
import { Audit } from './pages/audit.tsx';
import { Delivery } from './pages/delivery.tsx';
import { Overview } from './pages/overview.tsx';
import { Review } from './pages/review.tsx';
import { Runs } from './pages/runs.tsx';
import { Trust } from './pages/trust.tsx';
import { Empty } from './parts/layout.tsx';

interface Page {
  path: string;
  name: string;
  Body(props: { subject?: string }): ReactNode;
  waiting?: 'approvals' | 'decisions';
}

const HOME: Page = { path: '', name: 'Overview', Body: Overview };
const PAGES: Page[] = [
  HOME,
  { path: 'runs', name: 'Runs', Body: Runs },
  { path: 'approvals', name: 'Approvals', Body: Approvals, waiting: 'approvals' },
  { path: 'review', name: 'Review', Body: Review, waiting: 'decisions' },
  { path: 'trust', name: 'Trust', Body: Trust },
  { path: 'delivery', name: 'Delivery', Body: Delivery },
  { path: 'audit', name: 'Audit', Body: Audit },
];

/** A page that cannot be drawn must not take the halt button with it. */
class Contained extends Component<{ children: ReactNode }, { hasFailed: boolean }> {
  override state = { hasFailed: false };
  static getDerivedStateFromError = () => ({ hasFailed: true });
  override render() {
    return this.state.hasFailed ? <Empty>This page could not be drawn. Reload it.</Empty> : this.props.children;
  }
}

/** On a phone the row of pages scrolls sideways. */
function reveal(link: HTMLElement | null): void {
  link?.parentElement?.scrollTo({ left: link.offsetLeft - innerWidth / 2 });
}

export function Shell() {
  // The page and the halt button do not wait for it.
  const summary = useView<Summary>('/summary', { everyMs: HEARTBEAT_MS }).data ?? NO_SUMMARY;
  const [path, subject] = useRoute();
  const page = PAGES.find((each) => each.path === path) ?? HOME;
  const [act] = useAction();
  const main = useRef<HTMLElement>(null);
  useEffect(followNews, []);
  useEffect(() => {
    document.title = `${summary.approvals > 0 ? `(${summary.approvals}) ` : ''}${subject ?? page.name} · Belay`;
  }, [summary.approvals, subject, page]);
  useEffect(() => {
    const arrive = () => {
      main.current?.focus({ preventScroll: true });
      scrollTo(0, 0);
    };
    addEventListener('hashchange', arrive);
    return () => removeEventListener('hashchange', arrive);
  }, []);

  return (
    <SummaryContext value={summary}>
      <div className="top">
        <header className="bar">
          <a className="brand" href={to()}>
            <img src={icon} alt="" /> Belay
          </a>
          <Halt run={path === 'runs' ? subject : undefined} />
          <nav aria-label="Pages">
            {PAGES.map(({ path, name, waiting }) => (
              <a key={path} href={to(path)} {...(path === page.path && { 'aria-current': 'page', ref: reveal })}>
                {name}
                {waiting && summary[waiting] > 0 && <span className={`count ${waiting}`}>{summary[waiting]}</span>}
              </a>
            ))}
          </nav>
          <span className="person">
            <span className="line">{summary.person.name}</span>
            <button type="button" className="quiet" onClick={() => act(signOut)}>
              Sign out
            </button>
          </span>
        </header>
        <ConnectionBanner />
      </div>
      <Banners />
      <main ref={main} tabIndex={-1}>
        <Contained key={`${page.path}/${subject}`}>
          <page.Body subject={subject} />
        </Contained>
      </main>
      <Receipt />
    </SummaryContext>
  );
}
