// One session of the coding agent, in any role: counted, metered, and patient with rate limits.
import type { Session, SessionEnd } from '../../../activities/coding/workshop.ts';
import { PROGRESS_FILE } from '../../../domain/board.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Event } from '../../../domain/events.ts';
import type { ActionRecord } from '../../../domain/run.ts';
import { count, formatDuration } from '../../../domain/text.ts';
import { pause } from '../../../domain/waiting.ts';
import { type CODING_PROMPTS, codingPrompt } from '../../../policies/coding-prompts.ts';
import { costOfUsage } from '../../../policies/model-cost.ts';
import type { Section } from '../../../policies/prompts.ts';
import type { Facts } from './facts.ts';

const SESSIONS = ['agent.run', 'backlog.plan', 'backlog.judge'];
const FIRST_WAIT_MS = 2000;
const LONGEST_WAIT_MS = 900_000;

/** Counted in the transaction that starts it, so that neither a crash nor another worker gets round the cap. */
export const countIteration = ({ action, finding }: ActionRecord, facts: Facts): Event[] =>
  SESSIONS.includes(action.name) && !finding ? [facts.event({ type: 'board.iterated' })] : [];

export const capReached = ({ board, job }: Facts): string[] =>
  board.iterations < job.iterations ? [] : [`the cap of ${count(job.iterations, 'iteration')} is reached`];

export interface Briefing extends Pick<Session, 'from' | 'base' | 'handoff'> {
  role: keyof typeof CODING_PROMPTS;
  step?: string;
  sections: Section[];
}

/** Throws if the agent never had its chance, since that is no failure of the task's. */
export async function holdSession(
  facts: Facts,
  { role, step, sections, ...place }: Briefing,
  context: ActionContext,
): Promise<SessionEnd & { cost: string }> {
  const { job, run, setup } = facts;
  const workshop = await facts.workshop();
  const progress = await workshop.drafts.text(facts.board.head, PROGRESS_FILE, context.signal);
  const notes: Section = { heading: 'Progress so far', text: progress, keep: 'end' };
  const prompt = codingPrompt(role, job, [...sections, notes], workshop.redact);

  const spent = { tokens: 0, usd: 0 };
  const reserve: Session['reserve'] = async (most, price, signal) => {
    const settle = await setup.purse.reserve(run, costOfUsage(most, price), signal);
    return (usage = most) => {
      const cost = costOfUsage(usage, price);
      Object.assign(spent, { tokens: spent.tokens + cost.tokens, usd: spent.usd + cost.usd });
      return settle(cost);
    };
  };
  const session = { ...place, job, roles: [...(step ? [step] : []), role], task: run.task, prompt, reserve };

  // The run's budget of time ends this, if nothing else does.
  for (let backOff = FIRST_WAIT_MS; ; backOff = Math.min(2 * backOff, LONGEST_WAIT_MS)) {
    const end = await workshop.runAgent(session, context);
    if (end.ending === 'unable') throw new Error(`the coding agent ${end.says}`);
    if (end.ending !== 'rate-limited')
      return { ...end, cost: spent.tokens > 0 ? `, ${spent.tokens} tokens, $${spent.usd.toFixed(2)}` : '' };
    const ms = Math.min(Math.max(end.retryInMs ?? 0, backOff), 4 * LONGEST_WAIT_MS);
    const text = `the model is rate-limited, so Belay waits ${formatDuration(ms)}; this uses no attempt`;
    await context.announce({ type: 'remark.made', run: run.id, text });
    await pause(ms, context.signal);
    Object.assign(session, { from: end.draft, handoff: { ...session.handoff, ...end.handoff } });
  }
}
