import type { RunView } from '../../domain/views.ts';
import { Empty } from './layout.tsx';
import { Ago, RunLink, StatusBadge } from './text.tsx';

export function RunList({ runs }: { runs: RunView[] }) {
  if (runs.length === 0) return <Empty>No runs yet. Merge something, or run `belay release`.</Empty>;
  return (
    <ul className="rows runs">
      {runs.map(({ id, status, title, reason, startedAt }) => (
        <li key={id}>
          <StatusBadge status={status} />
          <span className="title line">
            <RunLink id={id}>{title || id}</RunLink>
          </span>
          <code className="muted line">{id}</code>
          <span className="reason muted line" title={reason}>
            {reason}
          </span>
          <Ago at={startedAt} />
        </li>
      ))}
    </ul>
  );
}
