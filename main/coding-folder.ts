import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { YamlFile } from '../domain/yaml-file.ts';
import { readInstallation } from './installation.ts';
import { keyFilesOf } from './surroundings.ts';
import type { WorkingCopy } from './working-copy.ts';

/**
 * The folder of a Belay that only codes, for `belay work` where none is running. From a belay.yaml in `nearest` that has
 * services it takes the coding settings and the policy and leaves the rest, so that it can release nothing. That Belay's state
 * and secrets are `hidden`, since it may lie where a coding agent can read, such as below /opt.
 */
export function codingFolder(nearest: string, { root, ownFolder }: WorkingCopy): { folder: string; hidden: string[] } {
  const found = existsSync(join(nearest, 'belay.yaml')) ? readInstallation(nearest) : undefined;
  const hidden = [join(root, '.env')];
  if (found?.config.services.size === 0) return { folder: nearest, hidden };
  const { coding = {}, isolation, trust } = Object(found && new YamlFile('belay.yaml', found.text.config).value);
  mkdirSync(ownFolder, { recursive: true, mode: 0o700 });
  writeFileSync(join(ownFolder, 'belay.yaml'), stringify({ coding, isolation, trust }));
  if (found) writeFileSync(join(ownFolder, 'policy.yaml'), found.text.policy);
  const theirs = found ? ['.belay', '.env', 'belay.yaml', ...keyFilesOf(found)] : [];
  return { folder: ownFolder, hidden: [...new Set([...hidden, ...theirs.map((name) => resolve(nearest, name))])] };
}
