import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../domain/config.ts';
import { InputError, messageOf } from '../domain/errors.ts';
import { parseConfig } from '../domain/parse-config.ts';
import { parseScenarios, type ScenarioFiles } from '../evals/scenario-files.ts';
import { type Policy, parsePolicy } from '../policies/rules.ts';
import { fingerprintsOf } from './fingerprints.ts';
import { built } from './paths.ts';

export interface SettingsText {
  config: string;
  policy: string;
  /** The user's own. */
  scenarios: ScenarioFiles;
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

export const OWN_SCENARIOS = 'evals';

function reading<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new InputError(`${name} cannot be read: ${messageOf(error)}`);
  }
}

const readText = (folder: string, name: string) => reading(name, () => readFileSync(join(folder, name), 'utf8'));

/** Every YAML file under `name`. */
export function readScenarioFiles(folder: string, name: string): ScenarioFiles {
  if (!existsSync(join(folder, name))) return {};
  const entries = reading(name, () => readdirSync(join(folder, name), { recursive: true, withFileTypes: true }));
  const files = entries
    .filter((entry) => /^[^.].*\.ya?ml$/i.test(entry.name))
    .map((entry) => {
      const file = relative(folder, join(entry.parentPath, entry.name));
      // The folder is closed to commands. What a link in it points to is not.
      if (entry.isSymbolicLink()) throw new InputError(`${file} is a link. Put the file itself there.`);
      return file;
    });
  return Object.fromEntries(files.sort().map((file) => [file, readText(folder, file)]));
}

export const shippedScenarios = (): ScenarioFiles => readScenarioFiles(built('.'), 'scenarios');

export function readSettings(folder: string): SettingsText {
  const read = (name: string) => readText(folder, name);
  for (const misnamed of ['belay.yml', 'policy.yml'].filter((name) => existsSync(join(folder, name)))) {
    throw new InputError(`${misnamed} would not be read. Rename it to ${misnamed.replace('yml', 'yaml')}.`);
  }
  if (!existsSync(join(folder, 'belay.yaml')))
    throw new InputError(`There is no belay.yaml in ${folder}. \`belay init\` writes one.`);
  return {
    config: read('belay.yaml'),
    policy: existsSync(join(folder, 'policy.yaml')) ? read('policy.yaml') : POLICY_PLACEHOLDER,
    scenarios: readScenarioFiles(folder, OWN_SCENARIOS),
  };
}

export const parseOwnPolicy = (text: string): Policy =>
  parsePolicy(text, 'policy.yaml', parsePolicy(readFileSync(built('shipped.yaml'), 'utf8'), 'the shipped policy'));

export const parseSettings = (text: Omit<SettingsText, 'scenarios'>): { config: Config; policy: Policy } => ({
  config: parseConfig(text.config),
  policy: parseOwnPolicy(text.policy),
});

/** Changes nothing. */
export function readInstallation(folder: string): Installation {
  const text = readSettings(folder);
  const { config, policy } = parseSettings(text);
  // Only for its complaints. The evals read the scenarios again, in their own process.
  parseScenarios({}, text.scenarios, config);
  return {
    folder,
    stateDir: join(folder, '.belay'),
    text,
    config,
    policy,
    fingerprints: fingerprintsOf(config, policy, JSON.stringify([shippedScenarios(), text.scenarios])),
  };
}

export function prepareFolder({ folder, stateDir }: Installation): void {
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  if (!existsSync(join(stateDir, '.gitignore'))) writeFileSync(join(stateDir, '.gitignore'), '*\n');
  for (const occupy of [
    () => writeFileSync(join(folder, 'policy.yaml'), POLICY_PLACEHOLDER, { flag: 'wx' }),
    () => mkdirSync(join(folder, OWN_SCENARIOS)),
  ]) {
    try {
      occupy();
    } catch {
      // It is there already, or the folder is read-only. Either way no command can create it.
    }
  }
}

export function hasChangedOnDisk({ folder, text }: Installation): boolean {
  try {
    return !isDeepStrictEqual(readSettings(folder), text);
  } catch {
    return true;
  }
}
