import { createHash } from 'node:crypto';

/** A number from 0 up to 1 for each question. Answers depend on the seed and the question, never on their order. */
export type Dice = (question: string) => number;

export const diceFor =
  (seed: number, scenario: string): Dice =>
  (question) =>
    createHash('sha256').update(`${seed} ${scenario} ${question}`).digest().readUInt32BE() / 2 ** 32;

export const pick = <T>(items: readonly T[], roll: number): T => items[Math.floor(roll * items.length)] as T;
