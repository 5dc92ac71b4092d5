import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { TrustTerms } from '../../domain/config-trust.ts';
import { fleetOf } from '../../domain/fleet.ts';
import { parseConfig } from '../../domain/parse-config.ts';
import { progressOf, remainingSteps } from '../../domain/release.ts';
import { reviewOf, standingOf } from '../../domain/standing.ts';
import { DAY_MS } from '../../domain/text.ts';
import { simulatedPipeline } from '../../evals/pipeline.ts';
import { scenarioWith } from '../../evals/scenario.ts';
import { simulate, simulatedSupervisor } from '../../evals/simulation.ts';
import { NO_CIRCUMSTANCES } from '../../policies/conditions.ts';
import { isDigestDue, mixed } from '../../policies/review.ts';
import { parsePolicy } from '../../policies/rules.ts';
import { failureBound, trustOf } from '../../policies/trust.ts';
import { authorityOver } from '../../supervisor/gate/authority.ts';
import { workflowIdOf } from '../../supervisor/gate/gate.ts';
import { release } from '../../supervisor/inbound/releases.ts';
import { Glances } from '../../supervisor/ladder/attention.ts';
import { shapeInConfig } from '../../supervisor/ladder/moves.ts';
import { blankDraft } from '../../supervisor/ledger/draft.ts';
import { openLedgerInMemory } from '../../supervisor/ledger/sqlite.ts';

const now = 100 * DAY_MS;
const evals = { fingerprint: 'agent.pipeline', passed: 9, failed: 0 };
const judged = ({ standing, decisions = [], ...more } = {}) =>
  trustOf({
    configured: 'afk',
    terms: TrustTerms.parse({}),
    fingerprint: evals.fingerprint,
    contained: true,
    drill: { ok: true, at: now - DAY_MS },
    now,
    ...more,
    standing: { record: 299, alone: 289, agreed: 0, rung: 4, evals, ...standing },
    review: { decisions },
  });

test.each([
  ['everything is met', {}, 4],
  ['the owner allows only hitl', { configured: 'hitl' }, 1],
  ['the owner allows only on-rails', { configured: 'on-rails' }, 3],
  ['the record is one short', { standing: { record: 298 } }, 3],
  ['the record was made at hitl', { standing: { record: 298, alone: 28 } }, 2],
  ['the record is too short for on-rails', { standing: { record: 9, alone: 0 } }, 1],
  ['agreement makes it up', { standing: { record: 0, alone: 0, agreed: 400 } }, 2],
  ['commands are not isolated', { contained: false }, 3],
  ['no drill was held', { drill: undefined }, 3],
  ['the drill is old', { drill: { ok: true, at: now - 8 * DAY_MS } }, 3],
  ['the drill failed', { drill: { ok: false, at: now } }, 1],
  ['the evals never ran', { standing: { evals: undefined } }, 1],
  ['the evals are outdated', { fingerprint: 'agent.other' }, 1],
  ['the evals failed', { standing: { evals: { ...evals, failed: 1 } } }, 1],
  ['the evals had no scenario', { standing: { evals: { ...evals, passed: 0 } } }, 1],
  [
    'no record is asked for, after a setback',
    { terms: TrustTerms.parse({ afk: { releases: 0 } }), standing: { setback: 'x' } },
    1,
  ],
  ['a dispute is open at rung 3', { standing: { rung: 3 }, decisions: [{ dispute: {} }] }, 3],
  ['a dispute is open at rung 4', { decisions: [{ dispute: {} }] }, 4],
  ['the daily review is overdue', { standing: { rung: 2 }, decisions: [{ isOwed: true, at: now - 3 * DAY_MS }] }, 2],
  ['the weekly review is not', { standing: { rung: 3 }, decisions: [{ isOwed: true, at: now - 3 * DAY_MS }] }, 4],
])('when %s', (_, change, rung) => {
  const trust = judged(change);
  expect(trust.rung).toBe(rung);
  expect(trust.lacks.length > 0).toBe(rung < 4);
});

test('299 clean releases are the fewest that bound the failure rate under 1%', () => {
  expect([298, 299].map((record) => failureBound(record) < 0.01)).toEqual([false, true]);
});

const configWith = (more, kind = 'command, deploy: x') =>
  parseConfig(
    `services: { shop: { repository: x, ci: x, ${more} environments: [{ name: a, target: { kind: ${kind}, version: x } }] } }`,
  );
function ended(draft, run, more) {
  draft.add({ type: 'run.admitted', run, kind: 'release', service: 'shop', sha: run, title: '', trigger: 'merge' });
  draft.add({ type: 'run.ended', run, status: 'released', reason: '', record: 'credit', ...more });
}

test.each([
  ['model', configWith('models: { plan: { provider: openai, model: m, apiKey: k } },')],
  [
    'target kind',
    configWith(
      'forge: { kind: github, token: t, repository: a/b },',
      'github-actions, workflow: w, inputs: { sha: "{sha}" }',
    ),
  ],
])('a changed %s drops afk to on-rails until the evals pass and the probation is served', (part, changed) => {
  const draft = blankDraft();
  const terms = TrustTerms.parse({ afk: { releases: 0 } });
  const trust = (fingerprint) => judged({ terms, fingerprint, standing: standingOf(draft, 'shop') });
  const evaluated = (fingerprint, failed = 0) =>
    draft.add({ type: 'service.evaluated', service: 'shop', fingerprint, passed: 1, failed });
  draft.add(...shapeInConfig(draft, configWith('').services.get('shop')));
  evaluated('agent.old');
  draft.add({ type: 'trust.moved', service: 'shop', from: 1, to: trust('agent.old').rung, why: '' });

  draft.add(...shapeInConfig(draft, changed.services.get('shop')));
  expect(trust('agent.new')).toMatchObject({
    effective: 'on-rails',
    lacks: [expect.stringContaining('evals'), expect.stringContaining(`the ${part} changed`)],
  });
  expect(trust('policy.new').effective).toBe('hitl');
  evaluated('agent.new', 1);
  expect(trust('agent.new').effective).toBe('hitl');
  evaluated('agent.new');
  const levels = ['a', 'b', 'c'].map((run) => [ended(draft, run), trust('agent.new').effective][1]);
  expect(levels).toEqual(['on-rails', 'on-rails', 'afk']);
});

test('releases that end before the evals do stay at on-rails, for as long as the probation lasts', () => {
  const levelAfter = (served) =>
    judged({ fingerprint: 'agent.new', standing: { rung: 3, probation: { changed: 'model', wasAfk: true, served } } });
  expect([1, 2, 3].map((served) => levelAfter(served).effective)).toEqual(['on-rails', 'on-rails', 'hitl']);
});

test('more evidence never lowers the rung, and the ceiling always holds', () => {
  const standing = fc.record({
    record: fc.nat(400),
    alone: fc.nat(60),
    agreed: fc.nat(20),
    rung: fc.constantFrom(1, 2, 3, 4),
  });
  const configured = fc.constantFrom('hitl', 'on-rails', 'afk');
  fc.assert(
    fc.property(standing, configured, fc.constantFrom('record', 'alone', 'agreed'), (standing, configured, key) => {
      const { rung } = judged({ standing, configured });
      expect(rung).toBeLessThanOrEqual({ hitl: 1, 'on-rails': 3, afk: 4 }[configured]);
      expect(judged({ standing: { ...standing, [key]: standing[key] + 7 }, configured }).rung).toBeGreaterThanOrEqual(
        rung,
      );
    }),
    { seed: 6 },
  );
});

test('the list to review stays short, keeps the oldest, and mixes hard decisions among routine ones', () => {
  const draft = blankDraft();
  for (let n = 0; n < 105; n++) ended(draft, `run${n}`, { review: n < 100 ? 'routine' : 'hard' });
  const { decisions, unlisted } = reviewOf(draft, 'shop');
  expect([decisions.length, unlisted, decisions[0].run]).toEqual([25, 80, 'run0']);
  expect(
    mixed(decisions)
      .map(({ isRoutine }) => (isRoutine ? '.' : 'H'))
      .join(''),
  ).toBe('..H..'.repeat(5));
});

test.each([
  [1, '2027-03-27T22:00Z', '2027-03-28T05:59Z', false],
  [1, '2027-03-27T22:00Z', '2027-03-28T06:00Z', true],
  [1, '2027-03-28T06:00Z', '2027-03-28T23:00Z', false],
  [7, '2027-03-22T07:00Z', '2027-03-28T12:00Z', false],
  [7, '2027-03-22T07:00Z', '2027-03-29T06:00Z', true],
])('every %i days at 08:00 in Berlin, after %s, at %s: %s', (days, last, at, isDue) => {
  const terms = TrustTerms.parse({ review: { zone: 'Europe/Berlin' } });
  expect(isDigestDue(days * DAY_MS, Date.parse(last), terms, Date.parse(at))).toBe(isDue);
});

test('an answer counts only if the evidence was open for long enough, and a team of one is not named', () => {
  let clock = 0;
  const solo = { name: 'solo', team: 'solo' };
  const glances = new Glances({ people: { solo }, trust: TrustTerms.parse({}) }, () => clock);
  glances.show(solo, 'a');
  glances.show(solo, 'b');
  clock = 6000;
  glances.show(solo, 'c');
  expect(glances.measure(solo, 'a')).toEqual({ team: 'everyone else', opened: true, ms: 6000, isStamp: false });
  expect(glances.measure(solo, 'b', { inAList: true })).toMatchObject({ opened: true, isStamp: true });
  expect(glances.measure(solo, 'c')).toMatchObject({ opened: true, isStamp: true });
  expect(glances.measure(solo, 'd')).toMatchObject({ opened: false, isStamp: true });
});

test('a late review does not turn a rerun of the evals into a demotion, but holds a climb after a setback', () => {
  const draft = blankDraft();
  const terms = TrustTerms.parse({ afk: { releases: 0 } });
  const decisions = [{ isOwed: true, at: now - 3 * DAY_MS }];
  const rung = () => judged({ terms, decisions, standing: standingOf(draft, 'shop') }).rung;
  const moved = (from, to) => draft.add({ type: 'trust.moved', service: 'shop', from, to, why: '' });
  draft.add({ type: 'service.evaluated', service: 'shop', ...evals });
  moved(1, 3);
  moved(3, 1);
  expect(rung()).toBe(3);
  draft.add({ type: 'trust.lost', service: 'shop', why: 'a regression' });
  ended(draft, 'clean');
  expect(rung()).toBe(1);
});

/** One commit through the real gate at afk. `before` sees each action, and may give another in its place. */
async function simulated(faults, before = () => {}, more = {}) {
  const scenario = scenarioWith(faults);
  const pipeline = { ...simulatedPipeline(configWith('').services.get('shop'), scenario), ...more };
  const policy = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
  const { supervisor, world } = await simulate(pipeline, policy, 'afk', scenario);
  onTestFinished(() => supervisor.stop());
  const { gate, ledger } = supervisor;
  world.pushCandidate();
  const [{ id }] = await release(supervisor, {}, 'someone');
  const workflow = workflowIdOf(ledger, ledger.get('run', id));
  for (let brief = await gate.brief(workflow); brief.is === 'go'; brief = await gate.brief(workflow)) {
    const [{ action } = { action: DONE }] = remainingSteps(brief.task, progressOf(brief.task, brief.history));
    const chosen = (await before(action, { ledger, world })) ?? action;
    await gate.propose(workflow, { step: brief.step, action: chosen, claims: [] });
  }
  while (ledger.get('run', id)) await setImmediate();
  return { ledger, trust: supervisor.terms.trust('shop', ledger) };
}
const DONE = { name: 'done', input: {} };

test.each([
  ['crashes on start', { deploy: 'crashes' }, 'hitl'],
  ['fails tests that the agent then leaves', { tests: { checkout: { fails: 'always' } } }, 'hitl'],
  ['never arrives', { deploy: 'fails' }, 'afk'],
])('a version that %s in production', async (_, production, level) => {
  const { trust } = await simulated({ production }, ({ name }) => (name === 'triage' ? DONE : undefined));
  expect(trust.effective).toBe(level);
});

test('a release made alone is reviewed, though the agent is demoted before its last check', async () => {
  const { ledger } = await simulated({}, async ({ name, input }, { ledger, world }) => {
    if (name === 'confirm' && input.environment === world.environments.at(-1).name)
      await ledger.append({ type: 'drill.held', run: 'drill', ok: false, ms: 0 });
  });
  expect(reviewOf(ledger, 'shop').decisions).toMatchObject([{ status: 'released' }]);
});

test("the team's rollback of an observed release counts when the next run is the first to see it", async () => {
  const before = async ({ name }, { ledger, world }) => {
    if (name !== 'change.read') return name === 'follow' ? DONE : undefined;
    const environment = world.environments.at(-1).name;
    await ledger.append({ type: 'environment.verified', service: 'shop', environment, sha: world.hotfix });
  };
  const { ledger } = await simulated({ expect: { ends: 'released', routine: true } }, before, { mode: 'observe' });
  expect(standingOf(ledger, 'shop').setback).toContain('the team rolled back');
});

test('a run that only waits for the pipeline leaves its place to others', () => {
  const draft = blankDraft();
  draft.add({
    type: 'run.admitted',
    run: 'a',
    kind: 'observe',
    service: 'shop',
    sha: 'a',
    title: '',
    trigger: 'merge',
  });
  const working = [false, true, false].map((isIdle, step) => {
    draft.add({ type: 'action.started', run: 'a', id: `a/${step}`, step, action: { name: 'x', input: {} }, isIdle });
    return fleetOf(draft).working;
  });
  expect(working).toEqual([['a'], [], ['a']]);
});

test('a spot check comes before the first change to production, or not at all', () => {
  const deploy = (environment) => ({ name: 'deploy', input: { environment } });
  const kind = {
    actions: { deploy: { effect: 'change' } },
    setting: ({ input }) => ({
      concerns: [],
      circumstances: { ...NO_CIRCUMSTANCES, environment: { production: input.environment !== 'staging' } },
    }),
  };
  const terms = {
    kindOf: () => kind,
    policy: parsePolicy('rules: [{ name: all, when: true, then: allow }]', 'policy.yaml'),
    trust: () => ({ effective: 'afk', rung: 4 }),
    spotCheck: () => ({ reasons: [{ rule: 'spot-check' }], waitMs: 1 }),
  };
  const answerAfter = (earlier) => {
    const run = { service: 'shop', actions: [{ action: deploy(earlier), effect: 'change' }] };
    return authorityOver(terms, run, {}, blankDraft(), now)(deploy('us')).answer;
  };
  expect(['staging', 'eu'].map(answerAfter)).toEqual(['ask', 'allow']);
});

test.each([
  ['asks about every read', `rules: [{ name: a, when: "action.effect == 'read'", then: ask }]`],
  ['has no rule', 'rules: []'],
  ['reads a change, which a drill lacks', `rules: [{ name: a, when: "change.files[0] == 'x'", then: ask }]`],
])('a kill drill starts under a policy that %s', async (_, rules) => {
  const ledger = await openLedgerInMemory();
  const events = new EventTarget();
  const decoy = {
    alive: once(events, 'alive'),
    gone: once(events, 'gone'),
    async run(signal) {
      events.dispatchEvent(new Event('alive'));
      await once(signal, 'abort');
      events.dispatchEvent(new Event('gone'));
    },
    close() {},
  };
  const supervisor = simulatedSupervisor(
    { service: configWith('').services.get('shop'), messages: [] },
    { policy: parsePolicy(rules, 'policy.yaml'), ledger, openDecoy: async () => decoy },
  );
  onTestFinished(() => supervisor.stop().then(() => ledger.close()));
  await supervisor.start();
  const drill = supervisor.drills.hold('someone');
  while (ledger.all('run').length === 0) await setImmediate();
  const workflowId = workflowIdOf(ledger, ledger.all('run')[0]);
  const { task } = await supervisor.gate.brief(workflowId);
  const reply = supervisor.gate.propose(workflowId, { step: 0, action: task.steps[0].action, claims: [] });
  expect(await Promise.race([decoy.alive.then(() => 'started'), reply])).toBe('started');
  expect(await drill).toMatchObject({ ok: true });
});
