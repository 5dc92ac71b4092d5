import { type FormEvent, useEffect, useRef, useState } from 'react';
import { messageOf } from '../domain/errors.ts';
import { type Scope, scopeKey } from '../domain/state.ts';
import { count, formatDuration } from '../domain/text.ts';
import { type HaltReport, type ServiceView, UNRECORDED_HALT } from '../domain/views.ts';
import { get, post } from './data/api.ts';
import { useRole } from './data/summary.ts';
import { Mark, RunLink } from './parts/text.tsx';

const MOST_LINKS = 5;

function Confirmation({ report: { stoppedInMs, runs, recorded } }: { report: HaltReport }) {
  return (
    <div role="status">
      <p className="confirmed">
        <Mark tone="good" /> Kill confirmed in {formatDuration(stoppedInMs)}
      </p>
      <p>
        {runs.length === 0
          ? 'Nothing was running.'
          : `${count(runs.length, 'run')} stopped, and no local process is left. Each says what is where, and names any remote work that goes on.`}
      </p>
      {runs.slice(0, MOST_LINKS).map((id) => (
        <p key={id}>
          <RunLink id={id} />
        </p>
      ))}
      {!recorded && <p className="bad">{UNRECORDED_HALT}</p>}
    </div>
  );
}

function HaltDialog({ run, onClose }: { run?: string; onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [services, setServices] = useState<string[]>([]);
  const [outcome, setOutcome] = useState<HaltReport | Error | 'stopping'>();
  const mayRestore = useRole('operate');
  useEffect(() => {
    dialog.current?.showModal();
    // Halting everything does not wait for this list.
    get<ServiceView[]>('/status').then(
      (views) => setServices(views.map(({ service }) => service)),
      () => {},
    );
    addEventListener('hashchange', onClose);
    return () => removeEventListener('hashchange', onClose);
  }, [onClose]);

  const scopes: [Scope, string][] = [
    [{ all: true }, 'Everything'],
    ...(run ? [[{ run }, `This run: ${run}`] as [Scope, string]] : []),
    ...services.map((service): [Scope, string] => [{ service }, `Service: ${service}`]),
  ];
  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const scope = JSON.parse(String(form.get('scope')));
    setOutcome('stopping');
    post<HaltReport>('/halt', { scope, reason: form.get('reason') || undefined, restore: form.has('restore') }).then(
      setOutcome,
      setOutcome,
    );
  }
  const report = typeof outcome === 'object' && !(outcome instanceof Error) ? outcome : undefined;

  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby="halt-title">
      <form onSubmit={submit}>
        <h2 id="halt-title">Halt</h2>
        {report ? (
          <Confirmation report={report} />
        ) : (
          <>
            <p className="muted">Kills what is running and withdraws canaries. It holds until someone resumes.</p>
            <label>
              What
              <select name="scope">
                {scopes.map(([scope, label]) => (
                  <option key={scopeKey(scope)} value={JSON.stringify(scope)}>
                    {label}
                  </option>
                ))}
              </select>
            </label>
            <label>
              Why (optional)
              <input name="reason" maxLength={500} />
            </label>
            {mayRestore && (
              <label className="check">
                <input type="checkbox" name="restore" /> Also restore the verified versions
              </label>
            )}
          </>
        )}
        {outcome instanceof Error && (
          <p className="bad" role="alert">
            The kill is not confirmed. {messageOf(outcome)} Try again, or run <code>belay halt --all</code>.
          </p>
        )}
        <div className="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            {report ? 'Close' : 'Cancel'}
          </button>
          {!report && (
            <button type="submit" className="halt" disabled={outcome === 'stopping'}>
              {outcome === 'stopping' ? 'Stopping…' : 'Halt now'}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

export function Halt({ run }: { run?: string }) {
  const [isOpen, setOpen] = useState(false);
  const [close] = useState(() => () => setOpen(false));
  return (
    <>
      <button type="button" className="halt" onClick={() => setOpen(true)}>
        Halt
      </button>
      {isOpen && <HaltDialog run={run} onClose={close} />}
    </>
  );
}
