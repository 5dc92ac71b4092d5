import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse, stringify } from 'yaml';

/** Installs in `folder` a Belay that ships only the named scenarios, so that its evals are real and cheap. Returns its program. */
export function abridgedBelay(folder, names) {
  mkdirSync(folder);
  for (const part of ['dist', 'package.json']) cpSync(part, join(folder, part), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const scenarios = join(folder, 'dist/scenarios');
  const kept = readdirSync(scenarios).flatMap((name) => {
    const all = parse(readFileSync(join(scenarios, name), 'utf8'));
    rmSync(join(scenarios, name));
    return all.filter(({ name }) => names.includes(name));
  });
  writeFileSync(join(scenarios, 'abridged.yaml'), stringify(kept));
  return join(folder, 'dist/belay.js');
}
