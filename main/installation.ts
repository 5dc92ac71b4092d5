import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../domain/config.ts';
import { InputError, messageOf } from '../domain/errors.ts';
import { parseConfig } from '../domain/parse-config.ts';
import { type Policy, parsePolicy } from '../policies/rules.ts';
import { fingerprintsOf } from './fingerprints.ts';
import { built } from './paths.ts';

export interface SettingsText {
  config: string;
  policy: string;
}

/** A folder with a `belay.yaml`, as it was when it was read. */
export interface Installation {
  folder: string;
  stateDir: string;
  text: SettingsText;
  config: Config;
  policy: Policy;
  fingerprints: Map<string, string>;
}

const POLICY_PLACEHOLDER = `# Your own rules go here; the shipped ones apply as well. Belay keeps this file in place,
# even when it is empty, so that no command of a release can create it.
`;

export function readSettings(folder: string): SettingsText {
  const read = (name: string) => {
    try {
      return readFileSync(join(folder, name), 'utf8');
    } catch (error) {
      throw new InputError(`${name} cannot be read: ${messageOf(error)}`);
    }
  };
  for (const misnamed of ['belay.yml', 'policy.yml'].filter((name) => existsSync(join(folder, name)))) {
    throw new InputError(`${misnamed} would not be read. Rename it to ${misnamed.replace('yml', 'yaml')}.`);
  }
  if (!existsSync(join(folder, 'belay.yaml')))
    throw new InputError(`There is no belay.yaml in ${folder}. \`belay init\` writes one.`);
  return {
    config: read('belay.yaml'),
    policy: existsSync(join(folder, 'policy.yaml')) ? read('policy.yaml') : POLICY_PLACEHOLDER,
  };
}

export function parseSettings(text: SettingsText): { config: Config; policy: Policy } {
  const shipped = parsePolicy(readFileSync(built('shipped.yaml'), 'utf8'), 'the shipped policy');
  return { config: parseConfig(text.config), policy: parsePolicy(text.policy, 'policy.yaml', shipped) };
}

/** Changes nothing. */
export function readInstallation(folder: string): Installation {
  const text = readSettings(folder);
  const { config, policy } = parseSettings(text);
  return {
    folder,
    stateDir: join(folder, '.belay'),
    text,
    config,
    policy,
    fingerprints: fingerprintsOf(config, policy),
  };
}

export function prepareFolder({ folder, stateDir }: Installation): void {
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  if (!existsSync(join(stateDir, '.gitignore'))) writeFileSync(join(stateDir, '.gitignore'), '*\n');
  try {
    writeFileSync(join(folder, 'policy.yaml'), POLICY_PLACEHOLDER, { flag: 'wx' });
  } catch {
    // It is there already, or the folder is read-only. Either way no command can create it.
  }
}

export function hasChangedOnDisk({ folder, text }: Installation): boolean {
  try {
    const now = readSettings(folder);
    return now.config !== text.config || now.policy !== text.policy;
  } catch {
    return true;
  }
}
