import type { Reflection, Step, Turn } from '../domain/protocol.ts';

export interface Situation<Task> {
  task: Task;
  history: Turn[];
}

export interface Reasoner<Task> {
  /** The steps still to take, each with the result expected of it. */
  plan(situation: Situation<Task>): Promise<Step[]>;
  /** What the last turn of the history means. */
  reflect(situation: Situation<Task>, step: Step, remaining: Step[]): Promise<Reflection>;
}
