import { createHash } from 'node:crypto';
import { LEVELS, type Level } from '../domain/config.ts';

/** A number from 0 up to 1 for each question. Answers depend on the seed and the question, never on their order. */
export type Dice = (question: string) => number;

export const diceFor =
  (seed: number, scenario: string): Dice =>
  (question) =>
    createHash('sha256').update(`${seed} ${scenario} ${question}`).digest().readUInt32BE() / 2 ** 32;

/** Three seeds in a row cover the three levels. */
export const levelFor = (scenario: string, seed: number): Level =>
  LEVELS[(Math.floor(diceFor(0, scenario)('level') * LEVELS.length) + seed) % LEVELS.length] as Level;

export const pick = <T>(items: readonly T[], roll: number): T => items[Math.floor(roll * items.length)] as T;
