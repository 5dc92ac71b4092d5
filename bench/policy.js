// The same 100 rules and requests through Belay's policy engine and Microsoft's, in one process.
import assert from 'node:assert/strict';
import { ConflictResolutionStrategy, PolicyEngine } from '@microsoft/agent-governance-sdk';
import { stringify } from 'yaml';
import { NO_CIRCUMSTANCES } from '../policies/conditions.ts';
import { parsePolicy, rule } from '../policies/rules.ts';
import { percentile, printTable, SEED } from './measure.js';
import { seeded } from './random.js';

const RULES = 100;
const ROUNDS = 30;
const ACTIONS = ['inspect', 'canary', 'deploy', 'smoke', 'watch'];
const ENVIRONMENTS = ['staging', 'eu', 'us'];

export function policy() {
  const { next: random, pick } = seeded(SEED);
  const service = () => `service${Math.floor(random() * 30)}`;
  // Both languages read these alike, but for how they spell "and".
  const CONDITIONS = [
    () => [`service == '${service()}'`],
    () => [`action.name == '${pick(ACTIONS)}'`, `service == '${service()}'`],
    () => [`environment.name in ['${pick(ENVIRONMENTS)}', 'other']`, `service == '${service()}'`, 'rung < 3'],
  ];
  const rules = Array.from({ length: RULES }, (_, index) => ({
    name: `rule${index}`,
    parts: pick(CONDITIONS)(),
    then: pick(['allow', 'allow', 'deny']),
  }));
  const requests = Array.from({ length: 1000 }, () => ({
    action: { name: pick(ACTIONS), effect: 'change' },
    environment: { ...NO_CIRCUMSTANCES.environment, name: pick(ENVIRONMENTS) },
    service: service(),
    rung: pick([1, 2, 3, 4]),
  }));

  const ours = parsePolicy(
    stringify({ rules: rules.map(({ name, parts, then }) => ({ name, when: parts.join(' && '), then })) }),
    'rules',
  );
  const theirs = new PolicyEngine([], ConflictResolutionStrategy.DenyOverrides);
  theirs.loadPolicy({
    name: 'rules',
    agents: ['*'],
    default_action: 'deny',
    rules: rules.map(({ name, parts, then }) => ({ name, condition: parts.join(' and '), ruleAction: then })),
  });
  const facts = requests.map((request) => ({ ...NO_CIRCUMSTANCES, ...request, rung: BigInt(request.rung) }));
  const ENGINES = {
    Belay: (index) => rule(ours, facts[index]).answer === 'allow',
    'Agent Governance SDK': (index) => theirs.evaluatePolicy('agent', requests[index]).allowed,
  };
  const [answers, expected] = Object.values(ENGINES).map((engine) => requests.map((_, index) => engine(index)));
  assert.deepEqual(answers, expected);

  const samples = Object.values(ENGINES).map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [place, engine] of Object.values(ENGINES).entries()) {
      const began = performance.now();
      for (const index of requests.keys()) engine(index);
      samples[place].push(((performance.now() - began) * 1000) / requests.length);
    }
  }
  const medians = samples.map((each) => percentile(each, 0.5));
  printTable(
    [`${RULES} rules`, 'Median', 'Against Belay'],
    Object.keys(ENGINES).map((name, place) => [
      name,
      `${medians[place].toFixed(1)} µs`,
      `${(medians[place] / medians[0]).toFixed(1)}×`,
    ]),
  );
  console.log(
    `Both gave the same answer to all ${requests.length} requests, and allowed ${answers.filter(Boolean).length}.\n`,
  );
}
