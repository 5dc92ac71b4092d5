import { loop } from './loop.ts';
import { releaseReasoner } from './model.ts';

export const run = (): Promise<string> => loop(releaseReasoner);
