import { loop } from './loop.ts';
import { playbook } from './playbook.ts';

export const run = (): Promise<string> => loop(playbook);
