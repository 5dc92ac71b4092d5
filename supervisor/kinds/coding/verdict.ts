// Belay's own verdict of done. Nothing that the agent says enters into it.
import type { TestRun } from '../../../activities/checks/checks.ts';
import type { Work } from '../../../domain/board.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Finding } from '../../../domain/run.ts';
import { count, short, some } from '../../../domain/text.ts';
import { tamperingIn, testsLost } from '../../../policies/tampering.ts';
import { bad, type Facts, good } from './facts.ts';
import { advance, atStage, contest, fail, update } from './work.ts';

type Draft = Required<Pick<Work, 'base' | 'draft'>>;
type Verdict = { result: string; why: string } | { evidence: string };

const MARKER = /^<{7} /m;
const testsOf = ({ report }: TestRun) => (report && 'tests' in report ? report.tests : []);

/** Promise 9: where a report is asked for, a check that left none, or ran no test, has not passed. */
function whyRed(run: TestRun): string | undefined {
  if (!run.ok) return run.says;
  if (!run.report) return undefined;
  if ('unreadable' in run.report) return `passed, but ${run.report.unreadable}`;
  const failed = testsOf(run).filter(({ outcome }) => outcome === 'failed');
  if (failed.length > 0) return `reports failures: ${some(failed.map(({ name }) => name))}`;
  return testsOf(run).some(({ outcome }) => outcome === 'passed') ? undefined : 'ran no test';
}

/** `tampering` is what the draft does to the tests without leave. */
async function examine(facts: Facts, { base, draft }: Draft, isLast: boolean, context: ActionContext) {
  const { job, card } = facts;
  const workshop = await facts.workshop();
  const [changes, manifest] = await Promise.all([
    workshop.drafts.changes(base, draft, context.signal),
    workshop.drafts.text(base, 'package.json', context.signal),
  ]);
  const paths = changes.map(({ path }) => path);
  const judged = (verdict: Verdict, found: string[] = []) => {
    const tampering = found.map(workshop.redact).filter((each) => !card.work.permitted.includes(each));
    return { verdict, tampering };
  };

  if (changes.length === 0)
    return judged(isLast ? { result: 'no-diff', why: 'nothing was changed' } : { evidence: 'nothing has changed yet' });
  const marked = changes.filter(({ path, after = '' }) => card.work.conflicts.includes(path) && MARKER.test(after));
  if (marked.length > 0)
    return judged({ result: 'markers', why: `conflict markers are left in ${some(marked.map(({ path }) => path))}` });

  const earlier = job.junit ? testsOf(await workshop.check(job, base, { ...context, log() {} })) : [];
  const run = await workshop.check(job, draft, context);
  const red = whyRed(run);
  const found = tamperingIn(changes, job, manifest);
  const command = `\`${workshop.redact(job.check)}\``;
  if (red) {
    await contest(facts, context, 'fails its checks', paths);
    return judged({ result: 'red', why: `${command} ${red}` }, found);
  }
  const tests = job.junit ? ` with ${count(testsOf(run).length, 'test')}` : '';
  const evidence = `${command} passed${tests} on top of ${short(base)}; ${count(paths.length, 'file')} changed: ${some(paths, 10)}`;
  return judged({ evidence }, [...found, ...testsLost(earlier, testsOf(run))]);
}

/** Nothing, if the draft stands. The agent is told once to leave the tests be, and only then is a person troubled. */
export async function objection(facts: Facts, draft: Draft, isLast: boolean, context: ActionContext) {
  const { verdict, tampering } = await examine(facts, draft, isLast, context);
  const { id, work } = facts.card;
  const isWarned = tampering.every((each) => work.warned.includes(each));
  const left = { ...draft, tampering, warned: [...new Set([...work.warned, ...tampering])] };
  const charge = `the change ${some(tampering, 10)}`;
  const advice = `${charge}. Undo that, unless the task truly needs it, in which case a person will be asked`;
  let finding: Finding | undefined;
  if ('why' in verdict)
    finding = await fail(
      facts,
      context,
      { ...verdict, why: isWarned ? verdict.why : `${verdict.why}, and ${advice}` },
      left,
    );
  else if (!isWarned) finding = await fail(facts, context, { result: 'tampered', why: advice }, left);
  else if (tampering.length > 0) {
    await update(facts, context, { ...left, ...verdict, stage: 'leave' });
    finding = bad('needs-leave', `${id} passes as ${short(draft.draft)}, but ${charge}`);
  }
  return { finding, evidence: 'evidence' in verdict ? verdict.evidence : '' };
}

export const checkTask = atStage('check', {
  effect: 'read',
  title: (task) => `check ${task}`,
  async perform(facts, context) {
    const { id, work } = facts.card;
    const { base, draft } = work as Draft;
    const { finding, evidence } = await objection(
      facts,
      { base, draft },
      work.step === facts.job.steps.length - 1,
      context,
    );
    if (finding) return finding;
    await advance(facts, context, { evidence });
    return good('passed', `${id}, step ${work.step + 1}: ${evidence}`);
  },
});
