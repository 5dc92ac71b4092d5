// The whole of Belay, with the real SDK and a scripted model. The unit tests of the same name have the many cases.
import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { API_KEY, advice, agreeable, modelServer, verdict } from '../support/model-server.js';
import { eventually } from '../support/processes.js';
import { environment } from '../support/project.js';
import { serve } from '../support/servers.js';
import { describeWithTemporal, start } from '../support/start.js';

const SECRET = 'hunter2-of-the-shop';
const ONLY_IN_THE_DIFF = 'a line that only the diff has';
const ONLY_IN_THE_LOG = 'a line that only the log has';

describeWithTemporal('a model in the loop', () => {
  test('plans, investigates, screens and is halted, and no secret reaches it', async () => {
    const server = await modelServer((call) =>
      call.role === 'plan' ? advice({ checks: ['GET /cart'] }) : agreeable(call),
    );
    onTestFinished(server.close);
    const { url, close } = await serve(() => [204, '']);
    onTestFinished(close);
    const model = (provider) => server.config(provider, { apiKey: `\${MODEL_KEY}` });
    const project = await start({
      ownTemporal: true,
      env: { MODEL_KEY: API_KEY, SHOP_TOKEN: SECRET },
      service: {
        ci: { run: './ci.sh', env: 'SHOP_TOKEN' },
        environments: ['staging', 'production'].map((name) => environment(name, { manifest: undefined, url })),
        models: { plan: model('anthropic'), reflect: model('openai'), screen: model('openai-compatible') },
      },
      policy: {
        rules: [{ name: 'second-look', when: "action.name == 'deploy' && environment.production", then: 'screen' }],
      },
    });

    const good = project.merge({ 'app.txt': `${ONLY_IN_THE_DIFF}\ntoken=${SECRET}\n` });
    expect((await project.ended(good)).status).toBe('released');
    expect(project.running('production')).toBe(good);
    expect(server.calls.map(({ role, provider, key }) => [role, provider, key])).toEqual([
      ['plan', 'anthropic', API_KEY],
      ['reflect', 'openai', API_KEY],
      ['screen', 'openai-compatible', API_KEY],
    ]);
    expect(server.calls[0].prompt).toContain(`| +${ONLY_IN_THE_DIFF}\n| +token=[redacted]`);
    expect(server.calls[1].prompt).toContain('in staging, GET /cart gave 204');

    project.hook('ci', `echo "${ONLY_IN_THE_LOG.replace('log', '$(echo log)')} $SHOP_TOKEN"; seq 50`);
    server.script = ({ prompt }) =>
      prompt.includes(ONLY_IN_THE_LOG)
        ? advice({ understanding: `The build is broken. ${API_KEY}`, proposal: 'done' })
        : advice({ proposal: 'investigate', steps: ['log.read 1', 'file.read app.txt', 'file.read ../../etc/passwd'] });
    const red = await project.ended(project.merge({ BROKEN: '' }));
    expect(red.status).toBe('refused');
    expect(server.calls.at(-1).prompt).toContain(`${ONLY_IN_THE_LOG} [redacted]`);
    expect((await project.api(`/runs/${red.id}`)).story).toContainEqual(
      expect.objectContaining({ claim: true, text: expect.stringContaining('The build is broken. [redacted]') }),
    );

    server.script = () => ({ hang: true });
    const calls = server.calls.length;
    const hung = project.merge({ BROKEN: null });
    await eventually('the call', () => server.calls.length > calls);
    expect((await project.belay('halt', '--all')).code).toBe(0);
    expect((await project.ended(hung)).status).toBe('halted');
    expect(project.running('staging')).toBe(good);

    expect(JSON.stringify(server.calls.map(({ body }) => body))).not.toContain(SECRET);
    const holding = (text) =>
      execFileSync('sh', ['-c', 'grep -rlaF "$0" . || true', text], {
        cwd: `${project.folder}/.belay`,
        encoding: 'utf8',
      });
    expect(holding('The build is broken')).toMatch(/temporal/);
    for (const text of [API_KEY, ONLY_IN_THE_DIFF, ONLY_IN_THE_LOG])
      expect(holding(text)).not.toMatch(/temporal|ledger/);

    server.script = ({ provider }) =>
      provider === 'openai' ? { status: 401, message: `bad key ${API_KEY}` } : verdict('allow');
    const found = (await project.json('doctor')).filter(({ what }) => what.endsWith('model'));
    expect(found.map(({ ok }) => ok)).toEqual([true, false, true]);
    expect(found[1].says).toContain('HTTP 401: bad key [redacted]');
  });
});
