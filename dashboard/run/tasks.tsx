import { type BoardView, stageWord } from '../../domain/board.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Loaded, Panel } from '../parts/layout.tsx';
import { RunLink, Sha } from '../parts/text.tsx';

/** The backlog that a coding run or a worker belongs to, as it is now. */
export function Tasks({ run }: { run: string }) {
  const view = useView<BoardView>(`/work/${encodeURIComponent(run)}`, { paceMs: 500 });
  return (
    <Panel title="Tasks now" aside={view.data && <RunLink id={view.data.run}>{view.data.branch}</RunLink>}>
      <Loaded view={view}>
        {({ tasks }) =>
          tasks.length === 0 ? (
            <Empty>The planner has written none yet.</Empty>
          ) : (
            <ul className="list">
              {tasks.map(({ id, title, stage, run: worker, commit }) => (
                <li key={id}>
                  {worker ? <RunLink id={worker}>{id}</RunLink> : id} {title}{' '}
                  <span className="muted">· {stageWord(stage)}</span> {commit && <Sha sha={commit} />}
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}
