import { DONE } from '../domain/names.ts';
import type { Claim, Decision, Step } from '../domain/protocol.ts';
import { decide } from './decide.ts';
import { connectToGate } from './gate.ts';
import type { Reasoner } from './reasoner.ts';

const FINISH: Step = { action: { name: DONE, input: {} }, expects: 'the supervisor ends the run' };

/** Plan, act, observe, reflect, decide, until the gate says stop. */
export async function loop<Task>(reasoner: Reasoner<Task>): Promise<string> {
  const gate = connectToGate();
  const briefing = await gate.brief();
  if (briefing.is === 'stop') return briefing.why;

  const situation = { task: briefing.task as Task, history: briefing.history };
  let plan: Step[] = [];
  let claims: Claim[] = [];
  let next: Decision['next'] = 'replan';

  for (let step = briefing.step; ; step++) {
    if (next === 'replan') {
      plan = await reasoner.plan(situation);
      claims.push({ phase: 'plan', steps: plan });
    }
    const [current = FINISH, ...remaining] = next === 'end' ? [] : plan;

    const reply = await gate.act({ step, action: current.action, claims, unsure: next === 'ask' });
    if (reply.is === 'stop') return reply.why;
    situation.history.push({ action: current.action, observation: reply.observation });
    situation.task = (reply.task as Task | undefined) ?? situation.task;

    const reflection = await reasoner.reflect(situation, current, remaining);
    const decision = decide(reflection, remaining);
    claims = [
      { phase: 'reflect', ...reflection },
      { phase: 'decide', ...decision },
    ];
    plan = remaining;
    next = decision.next;
  }
}
