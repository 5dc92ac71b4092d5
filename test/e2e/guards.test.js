import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { eventually } from '../support/processes.js';
import { environment } from '../support/project.js';
import { describeWithTemporal, receiver, scratchProject, start } from '../support/start.js';

const SECRET = 'hunter2-very-secret';

describeWithTemporal('what commands and callers cannot do', () => {
  test('a secret reaches only the command that names it, and is stored and sent nowhere', async () => {
    const hook = await receiver();
    const environments = [environment('staging', { target: { env: ['DEPLOY_KEY'] } })];
    const project = await start({
      ownTemporal: true,
      env: { DEPLOY_KEY: SECRET, OTHER: SECRET },
      settings: { notify: { webhook: hook.url } },
      service: { environments },
    });
    const folder = project.folder;
    const config = readFileSync(join(folder, 'belay.yaml'), 'utf8');
    project.hook(
      'ci',
      `{ env; cat /proc/*/environ ${folder}/.belay/token ${folder}/belay.yaml; ls ${folder}/.belay; } > "$W/seen" 2>/dev/null
      echo 'autonomy: afk' >> ${folder}/belay.yaml; echo 'rules: []' > ${folder}/policy.yaml; mv ${folder} ${folder}.moved; true`,
    );
    project.hook(
      'deploy',
      `[ "$BELAY_SHA" = ${project.first} ] || { echo "key $DEPLOY_KEY refused" >&2; echo "$DEPLOY_KEY" > "$W/given"; exit 1; }`,
    );

    const run = await project.ended(project.merge({ 'belay.yaml': 'autonomy: afk' }));
    expect(run.reason).toContain('key [redacted] refused');
    expect(project.read('given')).toBe(SECRET);
    const token = readFileSync(join(folder, '.belay/token'), 'utf8').trim();
    for (const hidden of [SECRET, token, hook.url, 'ledger.db']) expect(project.read('seen')).not.toContain(hidden);
    expect(readFileSync(join(folder, 'belay.yaml'), 'utf8')).toBe(config);
    expect(readFileSync(join(folder, 'policy.yaml'), 'utf8')).not.toContain('rules: []');
    for (const pid of [project.agentPid(), project.temporalPid()])
      expect(readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain(SECRET);

    await eventually('the message', () => hook.received.length > 0);
    await project.down();
    const stored = readdirSync(join(folder, '.belay'), { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    expect(stored.filter((entry) => readFileSync(join(entry.parentPath, entry.name)).includes(SECRET))).toEqual([]);
    expect(JSON.stringify([hook.received, project.console])).not.toContain(SECRET);
  });

  test('the API needs the token, and takes it from anywhere', async () => {
    const project = await start();
    for (const headers of [{}, { authorization: 'Bearer wrong' }]) {
      expect(
        (await fetch(`${project.url}/api/halt`, { method: 'POST', headers, body: '{"scope":{"all":true}}' })).status,
      ).toBe(401);
    }
    const elsewhere = scratchProject({
      env: { BELAY_SERVER: project.url, BELAY_TOKEN: readFileSync(join(project.folder, '.belay/token'), 'utf8') },
    });
    elsewhere.env.BELAY_SERVER += ' ';
    expect(await elsewhere.json('status')).toMatchObject([{ halt: null }]);
    elsewhere.env.BELAY_TOKEN = '“abc”';
    expect(await elsewhere.belay('status')).toMatchObject({ code: 2, stderr: expect.stringContaining('BELAY_TOKEN') });
  });

  test('a supervisor whose lock is deleted stops, since a second could start beside it', async () => {
    const project = await start();
    rmSync(join(project.folder, '.belay/lock'));
    expect(await project.exited).toEqual([1, null]);
    await eventually('its last words', () => project.console.includes('lock was deleted or replaced'));
  });

  test('a message waits for a webhook that is down, across a restart', async () => {
    const hook = Object.assign(await receiver(), { down: true });
    const project = await start({ env: { HOOK: hook.url }, settings: { notify: { webhook: '${HOOK}' } } });
    const sha = project.merge({ BROKEN: '' }, 'Ring \u0007 and \u001b[2J clear');
    const { id } = await project.ended(sha);
    expect((await project.belay('show', id)).stdout).toContain('Ring  and  clear');
    await project.down();
    hook.down = false;
    await project.up();
    expect(await eventually('the message', () => hook.received[0])).toMatchObject({
      sha,
      status: 'refused',
    });
  });

  test('an orderly stop lets a message that is on its way be answered, so a restart does not repeat it', async () => {
    const hook = await receiver();
    const project = await start({ settings: { notify: { webhook: hook.url } } });
    const stopped = new Promise((resolve) => {
      hook.beforeAnswering = ({ topic }) => {
        if (topic !== 'ended') return;
        hook.beforeAnswering = undefined;
        resolve(project.down());
        return sleep(300);
      };
    });
    const first = project.merge({ BROKEN: '' });
    await stopped;
    await project.up();
    const second = project.merge({ BROKEN: 'still' });
    await eventually('the next message', () => hook.received.some(({ sha }) => sha === second));
    expect(hook.received.map(({ sha }) => sha)).toEqual([first, second]);
  });

  test('audit verify finds a changed entry, a removed tail and edited state', async () => {
    const project = await start();
    await project.ended(project.merge({ BROKEN: '' }));
    await project.down();
    const file = join(project.folder, '.belay/ledger.db');
    const intact = readFileSync(file);
    for (const [tampering, problem] of [
      [`update events set body = replace(body, '"red"', '"green"')`, 'was changed'],
      ["delete from events where seq >= (select seq from events where body like '%run.ended%')", 'does not match'],
      [`update documents set body = replace(body, '"record":0', '"record":299')`, 'does not match'],
    ]) {
      writeFileSync(file, intact);
      const db = new Sqlite(file);
      expect(() => db.exec('delete from events')).toThrow('append-only');
      db.exec(`drop trigger events_no_update; drop trigger events_no_delete; ${tampering}`).close();
      expect(await project.belay('audit', 'verify')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining(problem),
      });
    }
  });
});

describeWithTemporal('bad input', () => {
  const expectRefusal = ({ code, stdout, stderr }, message) => {
    expect({ code, stdout, stderr }).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
    expect(stderr).not.toMatch(/^\s+at /m);
  };

  test('to a running Belay gets one clear message, and changes nothing', async () => {
    const project = await start();
    const { entries } = await project.json('audit', 'verify');
    for (const [args, message] of [
      [['release', 'no-such-ref'], /"no-such-ref" is not a commit/],
      [['release', '--', '--upload-pack=x'], /is not a commit/],
      [['release', '--service', 'shoop'], /no service "shoop". It has: shop/],
      [['show', '../status'], /no run/],
      [['retry', 'nothing'], /no run "nothing"/],
      [['approve', 'nothing'], /no approval "nothing"/],
      [['halt'], /exactly one of/],
      [['halt', '--service', 'shoop'], /no service/],
      [['rollback', '--service', 'shop'], /no earlier verified version/],
      [['runs', '--limit', 'many'], /whole number/],
      [['status', '--jsno'], /unknown option/],
      [['up'], /already running/],
      [['manifest', 'set', 'nothing.yaml', '--image', 'a:b'], /nothing.yaml cannot be read/],
    ]) {
      expectRefusal(await project.belay(...args), message);
    }
    expect(await project.json('audit', 'verify')).toMatchObject({ entries });
  });

  test('in the config or the policy stops `belay up` before it makes anything', async () => {
    for (const [options, message] of [
      [{ settings: { autonomy: 'yolo' } }, /belay.yaml:1: autonomy is "yolo". Use one of/],
      [{ service: { enviroments: [] } }, /belay.yaml:\d+: services.shop.enviroments is not a known key/],
      [{ service: { ci: { run: 'true', env: ['NOT_SET_ANYWHERE'] } } }, /NOT_SET_ANYWHERE, which is not set/],
      [
        { policy: { rules: [{ name: 'x', when: 'environment.prod', then: 'ask' }] } },
        /policy.yaml:3: .*No such key: prod/,
      ],
    ]) {
      const project = scratchProject(options);
      expectRefusal(await project.belay('up'), message);
      expect(join(project.folder, '.belay')).not.toSatisfy(existsSync);
    }
    expectRefusal(
      await scratchProject({ service: { repository: '../nowhere.git' } }).belay('up'),
      /repository of shop cannot be read/,
    );
  });
});
