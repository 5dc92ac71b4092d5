import { useState } from 'react';
import type { RunView, ServiceView } from '../../domain/views.ts';
import { query } from '../data/api.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Heading, Loaded } from '../parts/layout.tsx';
import { RunList } from '../parts/run-list.tsx';
import { RunPage } from '../run/page.tsx';

const PAGE = 50;

function AllRuns() {
  const [service, setService] = useState('');
  /** The last run of each page before this one. */
  const [passed, setPassed] = useState<string[]>([]);
  const view = useView<RunView[]>(`/runs${query({ service, before: passed.at(-1), limit: PAGE })}`);
  const services = useView<ServiceView[]>('/status', { version: 0 }).data ?? [];
  const last = view.data?.[PAGE - 1]?.id;
  return (
    <>
      <Heading title="Runs">
        <select
          aria-label="Service"
          onChange={({ target }) => {
            setService(target.value);
            setPassed([]);
          }}
        >
          <option value="">Every service</option>
          {services.map(({ service }) => (
            <option key={service}>{service}</option>
          ))}
        </select>
      </Heading>
      <section className="panel">
        <Loaded view={view}>
          {(runs) =>
            runs.length === 0 && passed.length > 0 ? <Empty>There are no older runs.</Empty> : <RunList runs={runs} />
          }
        </Loaded>
      </section>
      {(last || passed.length > 0) && (
        <div className="buttons">
          <button type="button" disabled={passed.length === 0} onClick={() => setPassed(passed.slice(0, -1))}>
            Newer
          </button>
          <button type="button" disabled={!last} onClick={() => last && setPassed([...passed, last])}>
            Older
          </button>
        </div>
      )}
    </>
  );
}

export const Runs = ({ subject }: { subject?: string }) => (subject ? <RunPage id={subject} /> : <AllRuns />);
