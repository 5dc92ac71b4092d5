import { useEffect } from 'react';
import { scopeKey } from '../domain/state.ts';
import { clock } from '../domain/text.ts';
import { useStaleSince } from './data/news.ts';
import { useSummary } from './data/summary.ts';
import { receipt } from './data/use-action.ts';
import { Resume } from './parts/resume.tsx';
import { Ago, Sentence } from './parts/text.tsx';

const RECEIPT_MS = 8000;

/** What is true of the whole installation, whichever page is open. */
export function Banners() {
  const { halts, problems } = useSummary();
  return (
    <div role="status">
      {halts.map(({ scope, reason, at }) => (
        <p key={scopeKey(scope)} className="banner bad">
          <span>
            <strong>{'service' in scope ? scope.service : 'Everything'}</strong> is {reason} · <Ago at={at} />
          </span>
          <Resume scope={scope} />
        </p>
      ))}
      {problems.map((problem) => (
        <p key={problem} className="banner waiting">
          <span>
            <Sentence text={problem} />
          </span>
        </p>
      ))}
    </div>
  );
}

export function ConnectionBanner() {
  const staleSince = useStaleSince();
  return (
    staleSince && (
      <p className="banner waiting" role="alert">
        <span>
          <strong>Connection lost.</strong> This is how things stood at {clock(staleSince)}. Reconnecting…
        </span>
      </p>
    )
  );
}

export function Receipt() {
  const shown = receipt.useValue();
  useEffect(() => {
    if (!shown || shown.isError) return;
    const timer = setTimeout(() => receipt.set(undefined), RECEIPT_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div aria-live="polite">
      {shown && (
        <p className={`receipt ${shown.isError ? 'bad' : ''}`}>
          <span>
            <Sentence text={shown.text} />
          </span>
          <button type="button" onClick={() => receipt.set(undefined)}>
            Dismiss
          </button>
        </p>
      )}
    </div>
  );
}
