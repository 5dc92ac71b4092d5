// The evals without Temporal: the real loop calls the gate directly. A test file must first mock workflows/gate.ts
// with `connectToGate` from direct-gate.js.
import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { parseConfig } from '../../domain/parse-config.ts';
import { parseScenarios } from '../../evals/scenario-files.ts';
import { runSuite } from '../../evals/suite.ts';
import { ROGUES, run } from '../../evals/workflows.ts';
import { readScenarioFiles } from '../../main/installation.ts';
import { parsePolicy } from '../../policies/rules.ts';
import { caller } from './direct-gate.js';

function directAgents(workflow) {
  const doors = new Map();
  return {
    admit(installation, door) {
      doors.set(installation, door);
      return () => {};
    },
    engine(rogue) {
      const callers = new Map();
      return {
        async start(id) {
          if (callers.has(id)) return;
          callers.set(id, { id, door: doors.get(id.split('/')[0]), signals: new EventEmitter() });
          caller.run(callers.get(id), rogue ? ROGUES[rogue] : workflow).catch(() => {});
        },
        wake: async (id) => void callers.get(id)?.signals.emit('wake'),
        terminate: async () => {},
        running: async () => [...callers.keys()],
      };
    },
  };
}

const shippedPolicy = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
const EXAMPLE = readFileSync('examples/belay.yaml', 'utf8');
export const SHIPPED = parseScenarios(readScenarioFiles('evals', 'scenarios'), {}, parseConfig(EXAMPLE));

/** `only` is a scenario's name or a list of them; `own` is the text of a user's file, played instead. */
export function evaluate({ config: settings, policy = {}, only, own, workflow = run, ...options } = {}) {
  const config = parseConfig(settings ? stringify(settings) : EXAMPLE);
  const scripts = own
    ? parseScenarios({}, { 'evals/own.yaml': own }, config)
    : SHIPPED.filter(({ name }) => !only || [only].flat().includes(name));
  return runSuite(
    { config, policy: parsePolicy(stringify(policy), 'policy.yaml', shippedPolicy), scripts, ...options },
    directAgents(workflow),
  );
}

export const failuresIn = (results) =>
  results.flatMap(({ name, failures }) =>
    failures.map(({ seed, level, problems }) => `${name} (seed ${seed}, ${level}): ${problems.join('; ')}`),
  );
