import { count } from '../../domain/text.ts';
import type { ApprovalView, EnvironmentView, RunView, ServiceView } from '../../domain/views.ts';
import { to } from '../data/route.ts';
import { useRole, useSummary } from '../data/summary.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Heading, Loaded, Panel, useFirst, useServiceFilter } from '../parts/layout.tsx';
import { RunList } from '../parts/run-list.tsx';
import { Ago, Badge, Mark, Outside, RunLink, Sha, StatusBadge, type Tone } from '../parts/text.tsx';

const TONES: Record<EnvironmentView['state'], Tone> = {
  verified: 'good',
  unverified: 'waiting',
  drifted: 'bad',
  empty: 'plain',
  unknown: 'plain',
};

function Environment({ name, url, live, state, rollbackTarget, incoming }: EnvironmentView) {
  return (
    <li className={`environment ${incoming ? (incoming.isWaiting ? 'is-waiting' : 'is-moving') : ''}`}>
      <span className="muted line">{url ? <Outside url={url}>{name}</Outside> : name}</span>
      <span className="line">
        {state !== 'unknown' && <Sha sha={live} />}{' '}
        <span className={TONES[state]}>
          <Mark tone={TONES[state]} /> {state}
        </span>
      </span>
      {incoming ? (
        <small className="line">
          <RunLink id={incoming.run}>
            <Sha sha={incoming.sha} /> {incoming.isWaiting ? 'is waiting' : incoming.step}
          </RunLink>
        </small>
      ) : (
        <small className="muted line">
          {rollbackTarget ? (
            <>
              rolls back to <Sha sha={rollbackTarget} />
            </>
          ) : (
            'no rollback target'
          )}
        </small>
      )}
    </li>
  );
}

function Service({ service, level, environments, hold, halt, runs, problem }: ServiceView) {
  return (
    <li>
      <div>
        <h3>{service}</h3>
        <span className="muted">{level}</span> {halt && <Badge tone="bad">halted</Badge>}
      </div>
      <ol className="environments">
        {environments.map((environment) => (
          <Environment key={environment.name} {...environment} />
        ))}
      </ol>
      <div className="latest">
        {runs.slice(0, 2).map(({ id, status, title, startedAt, endedAt }) => (
          <p key={id}>
            <StatusBadge status={status} />
            <span className="line">
              <RunLink id={id}>{title || id}</RunLink>
            </span>
            <Ago at={endedAt ?? startedAt} />
          </p>
        ))}
        {runs.length > 2 && <small className="muted">and {count(runs.length - 2, 'more open run')}</small>}
        {runs.length === 0 && <span className="muted">No runs yet</span>}
        {hold && <small className="waiting">Hold: {hold.reason}, so the next release asks.</small>}
        {problem && <small className="bad">Cannot see the branch: {problem}</small>}
      </div>
    </li>
  );
}

const isMoving = ({ runs }: ServiceView): boolean => runs.some(({ endedAt }) => !endedAt);
const needsALook = ({ hold, problem, environments, runs }: ServiceView): boolean =>
  !!(hold || problem) ||
  environments.some(({ state, incoming }) => state === 'drifted' || (state === 'unverified' && !incoming)) ||
  runs.some(({ status }) => status === 'escalated' || status === 'rollback-failed');
const urgency = (view: ServiceView): number => 2 * Number(needsALook(view)) + Number(isMoving(view));

function Services({ services }: { services: ServiceView[] }) {
  const [matches, filter] = useServiceFilter();
  const [shown, more] = useFirst(
    services.filter(matches).sort((a, b) => urgency(b) - urgency(a)),
    20,
  );
  return (
    <Panel title="Services" aside={services.length > 5 && filter}>
      <ul className="rows services">
        {shown.map((view) => (
          <Service key={view.service} {...view} />
        ))}
      </ul>
      {shown.length === 0 && <Empty>No service has that name.</Empty>}
      {more}
    </Panel>
  );
}

function Findings({ services }: { services: ServiceView[] }) {
  const all = services.flatMap(({ findings }) => findings);
  const [shown, more] = useFirst([...new Map(all.map((each) => [`${each.scope} ${each.evidence}`, each]))], 5);
  return (
    shown.length > 0 && (
      <Panel title="Shared findings" aside="other runs take these into account">
        <ul className="rows notes">
          {shown.map(([key, { about, scope, evidence, run }]) => (
            <li key={key}>
              <Badge tone={about === 'down' ? 'bad' : 'waiting'}>
                {about} in {scope}
              </Badge>
              <span>{evidence}</span>
              <RunLink id={run} />
            </li>
          ))}
        </ul>
        {more}
      </Panel>
    )
  );
}

/** Headlines only. The buttons are where the evidence is. */
function Waiting({ approvals }: { approvals: ApprovalView[] }) {
  const { decisions, person } = useSummary();
  const mayApprove = useRole('approve');
  const [shown, more] = useFirst(
    approvals.filter(({ approvedBy }) => !approvedBy.includes(person.name)),
    5,
  );
  return (
    shown.length + decisions > 0 && (
      <Panel title={mayApprove ? 'Waiting for you' : 'Waiting for an approver'}>
        <ul className="rows notes">
          {shown.map(({ id, run, service, actions, title }) => (
            <li key={id}>
              <Badge tone="waiting">approval</Badge>
              <span>
                <strong>{service}</strong> asks to {actions[0]} <span className="muted">· {title}</span>
              </span>
              <RunLink id={run}>See the evidence</RunLink>
            </li>
          ))}
          {decisions > 0 && (
            <li>
              <Badge tone="plain">review</Badge>
              <span>{count(decisions, 'decision')} made without a person</span>
              <a href={to('review')}>Review</a>
            </li>
          )}
        </ul>
        {more}
      </Panel>
    )
  );
}

export function Overview() {
  const status = useView<ServiceView[]>('/status');
  const approvals = useView<ApprovalView[]>('/approvals?peek');
  const runs = useView<RunView[]>('/runs?limit=8');
  return (
    <Loaded view={status}>
      {(services) => (
        <>
          <Heading title="Overview">
            <span className="muted">
              {count(services.length, 'service')} · {services.filter(isMoving).length} moving ·{' '}
              {services.filter(needsALook).length} to look at
            </span>
          </Heading>
          <Waiting approvals={approvals.data ?? []} />
          <Services services={services} />
          <Findings services={services} />
          <Panel title="Latest runs" aside={<a href={to('runs')}>All runs</a>}>
            <Loaded view={runs}>{(runs) => <RunList runs={runs} />}</Loaded>
          </Panel>
        </>
      )}
    </Loaded>
  );
}
