import { join, resolve } from 'node:path';

/** The package's folder. This file is one level below it both as source and when built. */
export const ROOT = resolve(import.meta.dirname, '..');

export const built = (file: string): string => join(ROOT, 'dist', file);
