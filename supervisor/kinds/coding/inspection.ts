import { InputError } from '../../../domain/errors.ts';
import { serviceNamed } from '../../../domain/parse-config.ts';
import { short } from '../../../domain/text.ts';
import { placeOf, refuseUnlessFree } from './branch.ts';
import { good } from './facts.ts';
import { loopAction } from './loop-action.ts';

/** What `belay work` checks before it admits a run, for one that was retried, resumed or restarted. */
export const inspectBranch = loopAction('inspect', {
  effect: 'read',
  title: ({ job }) => `see what has become of ${job.branch}`,
  async perform(facts, context) {
    const { board, setup, run } = facts;
    const { origin, branch } = board.job;
    refuseUnlessFree(setup, board.job, run.id);
    const { drafts, branches } = await facts.workshop();
    const tips = await branches.fetch(context.signal);
    const released = 'service' in origin && tips.get(serviceNamed(setup.config, origin.service).repository.branch);
    const start = released || board.base;
    const { base, head, isNew, delivered } = await placeOf(drafts, board, { branch, start, tip: tips.get(branch) });
    if (isNew && board.head !== board.base)
      throw new InputError(`${branch} was deleted. Run \`belay work\` again, which sees what of it was merged.`);
    if (delivered) await facts.record(context, { type: 'board.reached', milestone: 'delivered', head: delivered });
    await facts.record(context, { type: 'board.inspected', base, head, by: facts.attempt });
    return good('inspected', `the work goes on from ${short(head)}`);
  },
});
