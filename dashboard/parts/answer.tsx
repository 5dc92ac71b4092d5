import { useState } from 'react';
import { useRole } from '../data/summary.ts';
import { useAction } from '../data/use-action.ts';

export interface Choice {
  label: string;
  look?: 'primary' | 'danger';
  /** Returns what to tell the person. */
  send(comment: string | undefined): Promise<string>;
}

/** A comment and the buttons that send it. */
export function Answer({ choices, hint = 'Comment (optional)' }: { choices: Choice[]; hint?: string }) {
  const [comment, setComment] = useState('');
  const [act, isBusy] = useAction();
  if (!useRole('approve')) return <p className="answer muted">Answering takes the approve role.</p>;
  return (
    <div className="answer">
      <input
        aria-label="Comment"
        placeholder={hint}
        maxLength={500}
        value={comment}
        onChange={({ target }) => setComment(target.value)}
      />
      {choices.map(({ label, look, send }) => (
        <button
          key={label}
          type="button"
          className={look}
          disabled={isBusy}
          // The second half of a double click would land on the next question.
          onClick={({ detail: clicks }) => clicks < 2 && act(() => send(comment.trim() || undefined))}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
