import { slug } from '../../../domain/board.ts';
import { childrenOf } from '../../../domain/state.ts';
import { clip, count, some } from '../../../domain/text.ts';
import { readyTasks, troubleOn } from '../../../policies/backlog.ts';
import { unusedId } from '../../inbound/admission.ts';
import { Facts, good } from './facts.ts';
import { loopAction } from './loop-action.ts';

export const startWorkers = loopAction(undefined, {
  effect: 'read',
  title: () => 'start workers',
  perform: ({ setup, run }) =>
    setup.ledger.write(async (draft) => {
      const { board, contestedPaths, stage } = new Facts(setup, run, draft);
      const isStopping = stage === 'inspect' || troubleOn(board) || draft.get('run', run.id)?.closing;
      const started: string[] = [];
      for (const { id: task, title } of isStopping ? [] : readyTasks(board, contestedPaths)) {
        const id = await unusedId(setup.ledger, draft, `${run.id}-${slug(task)}`);
        const { service, trigger, by, budget } = run;
        const place = { parent: run.id, board: board.id, task, sha: board.head, title: clip(`${task}: ${title}`, 200) };
        draft.add({ type: 'run.admitted', run: id, kind: 'task', service, trigger, by, budget, ...place });
        started.push(id);
      }
      return good('started', started.length > 0 ? `started ${some(started, 32)}` : 'no task is ready');
    }),
});

export const awaitWorkers = loopAction(undefined, {
  effect: 'read',
  title: ({ board }) =>
    `wait for ${some(board.cards.flatMap(({ id, worker }) => (worker ? id : []))) || 'the workers'}`,
  async perform(facts, { signal }) {
    const { ledger } = facts.setup;
    const working = childrenOf(ledger, facts.run).map(({ id }) => id);
    await facts.until(() => facts.stage !== 'wait', signal);
    const ended = await Promise.all(working.filter((id) => !ledger.get('run', id)).map((id) => ledger.run(id)));
    const outcomes = ended.map((run) => `${run?.id} ${run?.ended?.status}`);
    const done = `${facts.board.landed.length} committed after ${count(facts.board.iterations, 'session')}`;
    return { ...good('ended', [...outcomes, done].join('; ')), ok: !troubleOn(facts.board) };
  },
});
