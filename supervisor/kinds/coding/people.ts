// The stages at which a task waits for a person. Each action does little: its point is that the gate asks first.

import type { Approval, Effect, Reason } from '../../../domain/run.ts';
import { distinctSlug } from '../../../domain/tasks.ts';
import { short, some } from '../../../domain/text.ts';
import { moveBranch, unlessReachedBy } from './delivery.ts';
import { type Facts, good } from './facts.ts';
import { advance, atStage, stepOf } from './work.ts';

const draftBranch = ({ job, card }: Facts): string => `${job.branch}--${distinctSlug(card.id)}`;

const answerTo = ({ run }: Facts, action: string): Approval | undefined => {
  const given = run.actions.find(({ id }) => id === action)?.approval;
  return run.approvals.find(({ id }) => id === given);
};

export const askPerson = atStage('question', {
  effect: 'change',
  title: (task) => `go on with ${task}, given your answer`,
  async perform(facts, context) {
    const { question, answers } = facts.card.work;
    const { by = [], comment = 'Use your own judgement.' } = answerTo(facts, context.id) ?? {};
    await advance(facts, context, { question: undefined, answers: [...answers, `Q: ${question}\nA: ${comment}`] });
    return good('answered', `${by.join(' and ')} gave answer ${answers.length + 1}: ${comment}`);
  },
});

export const permit = atStage('leave', {
  effect: 'change',
  title: (task) => `let ${task} change the tests`,
  async perform(facts, context) {
    const { tampering, permitted } = facts.card.work;
    await advance(facts, context, { tampering: [], permitted: [...permitted, ...tampering] });
    return good('permitted', `${facts.card.id} has leave: it ${some(tampering)}`);
  },
});

export const shareDraft = (effect: Effect) =>
  atStage('share', {
    effect,
    title: (task, _, facts) => `put the draft of ${task} on ${draftBranch(facts)}`,
    missing: unlessReachedBy(effect),
    async perform(facts, context) {
      const { drafts, branches } = await facts.workshop();
      const [branch, draft] = [draftBranch(facts), facts.card.work.draft as string];
      const tip = (await branches.fetch(context.signal)).get(branch);
      const theirs = tip ? await drafts.byOthers(facts.board.head, tip, context.signal) : [];
      if (theirs.length > 0)
        throw new Error(
          `${branch} holds ${some(theirs.map((sha) => short(sha)))}, which Belay did not make. Rename that branch`,
        );
      await moveBranch(facts, branch, draft, tip, context.signal);
      await facts.record(context, { type: 'board.shared', branch, draft: { task: facts.card.id, commit: draft } });
      await advance(facts, context);
      return good('shared', `${branch} is at ${short(draft)}, after ${stepOf(facts).name}`);
    },
  });

export const checkpoint = atStage('checkpoint', {
  effect: 'change',
  title: (task, step) => `go on with ${task} after ${step}`,
  async perform(facts, context) {
    const { name } = stepOf(facts);
    const { answers, draft } = facts.card.work;
    const { comment } = answerTo(facts, context.id) ?? {};
    await advance(facts, context, { answers: comment ? [...answers, `After ${name}: ${comment}`] : answers });
    return good('accepted', `${short(draft)} is accepted, after ${name}`);
  },
});

/** No policy and no level waives these. */
export const CONCERNS: Record<string, Reason> = {
  'task.ask': { rule: 'question', why: 'the coding agent has a question, which a comment on the approval answers' },
  'task.permit': { rule: 'tests-changed', why: 'no test is removed or skipped, nor the check edited, without leave' },
  'task.checkpoint': { rule: 'checkpoint', why: 'this step has a checkpoint' },
};

export function evidenceOfTask(facts: Facts): Approval['evidence'] {
  const { job, card, run } = facts;
  const { stage, question, tampering, evidence, diff, draft = '' } = card.work;
  const values = { branch: draftBranch(facts), task: card.id, sha: draft };
  const preview = job.preview?.replace(/\{(branch|task|sha)\}/g, (_, key: keyof typeof values) =>
    encodeURIComponent(values[key]).replaceAll('%2F', '/'),
  );
  const lines = {
    question,
    'the change': some(tampering, 20),
    checks: stage === 'question' ? undefined : evidence,
    ...(stage === 'checkpoint' && { branch: values.branch, preview }),
    diff: diff && `${diff}\n(all of it: belay logs ${run.id})`,
  };
  return Object.entries(lines).flatMap(([label, text]): Approval['evidence'] => (text ? [[label, text]] : []));
}
