// Merges a change to the shop that `npm start` has left running.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FAULTS, merge } from './git.js';

const TITLES = {
  good: 'Change the greeting',
  bad: 'Simplify checkout',
  subtle: 'Search in any case',
  hanging: 'Warm the cache',
};

const [clone = '', kind] = process.argv.slice(2);
if (!Object.hasOwn(TITLES, kind) || !existsSync(join(clone, '../shop.git'))) {
  console.error(
    `Usage: node merge.js CLONE ${Object.keys(TITLES).join('|')}, with the clone that \`npm start\` names.`,
  );
  process.exit(2);
}

merge(clone, TITLES[kind], (code) => {
  // Earlier faults are mended first, so that each change shows only its own.
  const mended = Object.values(FAULTS).reduce((code, [right, wrong]) => code.replace(wrong, right), code);
  const greeted = mended.replace(/GREETING = .*/, `GREETING = 'Welcome, climber of ${new Date().toISOString()}';`);
  return kind === 'good' ? greeted : greeted.replace(...FAULTS[kind]);
});
