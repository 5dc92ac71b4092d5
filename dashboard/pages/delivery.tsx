import { useState } from 'react';
import { count, formatDuration } from '../../domain/text.ts';
import type { DeliveryView } from '../../domain/views.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Heading, Loaded, Panel, Table, useFirst } from '../parts/layout.tsx';
import { ReviewDepth } from '../parts/review-depth.tsx';
import { number, percent } from '../parts/text.tsx';

const PERIODS = [7, 30, 90];

const span = (ms: number | null): string => (ms === null ? '–' : formatDuration(ms));
const rate = (share: number | null): string => (share === null ? '–' : percent(share));
const day = (at: number): string =>
  new Date(at).toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });

const Figure = ({ name, value, note }: { name: string; value: string; note: string }) => (
  <div className="panel figure">
    <dt>{name}</dt>
    <dd>
      <strong>{value}</strong>
      <small className="muted">{note}</small>
    </dd>
  </div>
);

function Days({ days }: Pick<DeliveryView, 'days'>) {
  const most = Math.max(1, ...days.map(({ deployments }) => deployments));
  const ends = new Set([days[0], days.at(-1)].map((each) => day(each?.at ?? 0)));
  return (
    <figure className="days">
      <div>
        {days.map(({ at, deployments, failed }) => {
          const label = `${day(at)}: ${count(deployments, 'deployment')}, ${failed} failed`;
          return (
            <span key={at} role="img" aria-label={label} title={label}>
              <i className="failed" style={{ height: `${(100 * failed) / most}%` }} />
              <i style={{ height: `${(100 * (deployments - failed)) / most}%` }} />
            </span>
          );
        })}
      </div>
      <figcaption className="muted">
        <span>{[...ends].join(' to ')}, UTC</span>
        <span>at most {number(most)} a day; red failed</span>
      </figcaption>
    </figure>
  );
}

function Figures({ view }: { view: DeliveryView }) {
  const { deployments, failed, unrestored, perDay, leadMs, failureRate, restoreMs, days, from, isCut, teams } = view;
  const [services, more] = useFirst(view.services, 15);
  return (
    <>
      {isCut && (
        <p className="waiting">There are too many deployments in that period, so these are since {day(from)}.</p>
      )}
      <dl className="figures">
        <Figure
          name="Deployment frequency"
          value={`${perDay < 1 ? Number(perDay.toPrecision(2)) : number(perDay)} a day`}
          note={`${number(deployments)} to production`}
        />
        <Figure name="Lead time" value={span(leadMs)} note="median, from merge to verified" />
        <Figure
          name="Change failure rate"
          value={rate(failureRate)}
          note={`${number(failed)} of ${number(deployments)}`}
        />
        <Figure
          name="Time to restore"
          value={span(restoreMs)}
          note={unrestored > 0 ? `median; ${unrestored} not restored yet` : 'median, from the bad deploy'}
        />
      </dl>
      <div className="cards">
        <Panel title="Deployments by day">
          {deployments > 0 ? <Days days={days} /> : <Empty>Nothing reached production in this period.</Empty>}
        </Panel>
        <ReviewDepth teams={teams} />
      </div>
      {services.length > 0 && (
        <Panel title="By service" aside="most failures first">
          <Table columns={['Service', 'Deployments', 'Lead time', 'Failure rate', 'Time to restore']}>
            {services.map(({ service, deployments, leadMs, failureRate, restoreMs }) => (
              <tr key={service}>
                <td>{service}</td>
                <td>{number(deployments)}</td>
                <td>{span(leadMs)}</td>
                <td>{rate(failureRate)}</td>
                <td>{span(restoreMs)}</td>
              </tr>
            ))}
          </Table>
          {more}
        </Panel>
      )}
    </>
  );
}

export function Delivery() {
  const [days, setDays] = useState(30);
  const view = useView<DeliveryView>(`/delivery?days=${days}`, { paceMs: 5000 });
  return (
    <>
      <Heading title="Delivery">
        <select aria-label="Period" value={days} onChange={({ target }) => setDays(Number(target.value))}>
          {PERIODS.map((each) => (
            <option key={each} value={each}>
              Last {each} days
            </option>
          ))}
        </select>
      </Heading>
      <Loaded view={view}>{(view) => <Figures view={view} />}</Loaded>
    </>
  );
}
