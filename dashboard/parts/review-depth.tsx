import { formatDuration } from '../../domain/text.ts';
import type { ReviewView } from '../../domain/trust-views.ts';
import { Empty, Panel, Table } from './layout.tsx';
import { percent } from './text.tsx';

export const ReviewDepth = ({ teams }: Pick<ReviewView, 'teams'>) => (
  <Panel title="Review depth" aside="latest answers, by team">
    {teams.length === 0 ? (
      <Empty>Nobody has answered anything yet.</Empty>
    ) : (
      <Table columns={['Team', 'Answers', 'Evidence opened', 'Rubber stamps', 'Median look']}>
        {teams.map(({ team, answers, opened, stamps, medianMs }) => (
          <tr key={team}>
            <td>{team}</td>
            <td>{answers}</td>
            <td>{percent(opened / answers)}</td>
            <td className={stamps > 0 ? 'waiting' : undefined}>{stamps}</td>
            <td>{formatDuration(medianMs)}</td>
          </tr>
        ))}
      </Table>
    )}
  </Panel>
);
