// Lets `npm start`, `npm test` and `npm run build` work on a fresh clone.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';

const cwd = `${import.meta.dirname}/..`;
const changedAt = (file) => statSync(`${cwd}/${file}`, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes the first file when an install has finished.
if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json') - 5000) {
  console.error('Installing dependencies. SQLite may need a minute to compile.');
  execFileSync('npm', ['ci', '--include=dev'], {
    cwd,
    env: { ...process.env, BELAY_BUILD_FOLLOWS: '1' },
    stdio: ['ignore', 2, 2],
  });
}
