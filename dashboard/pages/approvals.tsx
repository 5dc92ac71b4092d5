import type { ApprovalView } from '../../domain/views.ts';
import { useView } from '../data/use-view.ts';
import { Approval } from '../parts/approval.tsx';
import { Empty, Heading, Loaded, useFirst } from '../parts/layout.tsx';

export function Approvals() {
  const view = useView<ApprovalView[]>('/approvals?peek');
  const [shown, more] = useFirst(view.data ?? [], 20);
  return (
    <>
      <Heading title="Approvals" />
      <Loaded view={view}>
        {() =>
          shown.length === 0 ? (
            <Empty>Nothing is waiting for approval.</Empty>
          ) : (
            shown.map((approval) => <Approval key={approval.id} approval={approval} />)
          )
        }
      </Loaded>
      {more}
    </>
  );
}
