// One Belay and one browser, taken through a day's work. Each step goes on from the last.
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { findTemporal } from '../../main/temporal-program.ts';
import { findChromium, launchBrowser } from '../support/browser.js';
import { eventually } from '../support/processes.js';
import { environment, Project } from '../support/project.js';
import { describeWith, passEvals } from '../support/start.js';

const describeWithBrowser = await describeWith(() => Promise.all([findChromium(), findTemporal(() => {})]));

const HOSTILE = '=1+1 <img src=x onerror=alert(1)></script>';
const COUNTS =
  'echo x >> "$W/looks"; n=$(($(wc -l < "$W/looks") * 5000)); echo stable_requests=$n stable_errors=0 canary_requests=$n canary_errors=0';

describeWithBrowser('the dashboard', () => {
  let project;
  let browser;
  let page;
  let link;
  let run;
  let broken;
  /** Script errors, violations of the content security policy, alerts, and requests to anywhere else. */
  const trouble = [];

  const see = (text, within = page) => within.getByText(text).first().waitFor();
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const visit = (name) => page.getByRole('navigation').getByRole('link', { name }).click();
  const panel = (name) => page.locator('.panel', { has: page.getByRole('heading', { name }) });
  const opening = () => page.waitForResponse((response) => response.url().endsWith('/api/opened'));
  const depth = async () => (await project.api('/review')).teams[0];

  beforeAll(async () => {
    project = new Project();
    project.env.W = project.world;
    const canary = { counts: { run: COUNTS, env: ['W'] }, every: '50ms', bake: '200ms', deadline: '1h' };
    project.configure({
      settings: { people: { viewer: { roles: ['view'] } } },
      policy: {
        rules: [
          {
            name: 'careful',
            when: "action.effect == 'change' && environment.production",
            then: 'ask',
            why: 'it is live',
          },
        ],
      },
      service: {
        environments: [
          environment('staging', { url: 'javascript:alert(1)' }),
          environment('production', { url: 'https://shop.test', canary, target: { shift: 'true' } }),
        ],
      },
    });
    await passEvals(project);
    [browser] = await Promise.all([launchBrowser(), project.up()]);
    link = await eventually('the link', () => /works once\): (\S+)\n/.exec(project.console)?.[1]);
    page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    page.on('pageerror', (error) => trouble.push(error.message));
    page.on('dialog', (dialog) => trouble.push(dialog.message()));
    page.on('console', (message) => /Content Security|Trusted/i.test(message.text()) && trouble.push(message.text()));
    page.on('request', (request) => request.url().includes(project.url) || trouble.push(request.url()));
  });
  afterAll(() => Promise.all([browser?.close(), project?.remove()]));

  test('signs in by a link that works once and is kept nowhere', async () => {
    const response = await page.goto(link);
    expect(response.headers()['content-security-policy']).toContain("default-src 'none'; script-src 'self';");
    await see('No runs yet');
    const code = link.split('/').at(-1);
    expect(page.url()).not.toContain(code);
    const [cookie] = await page.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: 'Strict' });

    const again = await fetch(`${project.url}/api/session`, { method: 'POST', body: JSON.stringify({ code }) });
    const headers = { cookie: `${cookie.name}=${cookie.value}` };
    expect([again.status, (await fetch(`${project.url}/api/status`, { headers })).status]).toEqual([401, 401]);
    const state = join(project.folder, '.belay');
    const files = readdirSync(state, { withFileTypes: true }).filter((entry) => entry.isFile());
    expect(files.filter(({ name }) => readFileSync(join(state, name)).includes(code))).toEqual([]);
  });

  test('refuses other sites and other names, even with a token', async () => {
    const authorization = `Bearer ${readFileSync(join(project.folder, '.belay/token'), 'utf8').trim()}`;
    const statusWith = (headers) =>
      new Promise((resolve) => {
        get(`${project.url}/api/status`, { headers: { authorization, ...headers } }, (answer) =>
          resolve(answer.resume().statusCode),
        );
      });
    const tries = [{}, { host: 'other.test' }, { origin: 'https://other.test' }, { 'sec-fetch-site': 'cross-site' }];
    expect(await Promise.all(tries.map(statusWith))).toEqual([200, 403, 403, 403]);
    expect((await project.belay('up', '--host', '0.0.0.0')).stderr).toContain('without TLS');
  });

  test('shows a release as it happens, with hostile text as text', async () => {
    const smoke = project.pauseAt('smoke', 'true', `echo '${HOSTILE} in a log'`);
    const sha = project.merge(undefined, HOSTILE);
    await page.getByRole('link', { name: HOSTILE }).first().click();
    run = await project.runOf(sha);
    await see('Now: smoke test staging');
    await page.locator('summary', { hasText: 'smoke test staging' }).click();
    await see(`${HOSTILE} in a log`);
    await see('it changes nothing', page.locator('details[open]'));
    await see(`+image: registry.example.com/shop:${sha}`, panel('Manifest diff'));
    await see('app.txt', panel('The change'));
    await see('of 200', panel('Budget'));
    expect(await page.locator('main img, main script').count()).toBe(0);
    expect(await page.locator('a.outside').evaluateAll((links) => links.map(({ href }) => href))).toEqual([
      'https://shop.test/',
    ]);
    const phasesOf = async (kind) => (await page.locator(`.story .${kind} .phase`).allTextContents()).join();
    expect(await phasesOf('claim')).toMatch(/plan.*reflect.*decide/);
    expect(await phasesOf('fact')).not.toMatch(/plan|reflect|decide/);

    await visit('Overview');
    smoke.go();
  });

  test('approves beside the evidence, and plots the canary', async () => {
    const opened = opening();
    await page.getByRole('link', { name: 'See the evidence' }).click();
    await see('it is live', page.getByRole('article'));
    await opened;
    await page.getByRole('button', { name: 'Approve', exact: true }).press('Enter');
    await see('released', page.locator('.run-head'));
    await see('roll back above 100:1', panel('Canary in production'));
    expect(await panel('Canary in production').locator('canvas').count()).toBe(3);
    expect(await depth()).toMatchObject({ answers: 1, opened: 1 });
  });

  test('counts evidence as opened only once it has been on screen', async () => {
    await visit('Overview');
    project.hook('smoke');
    // Policy asks about a change to the scripts that judge it.
    broken = project.merge({ FAILS: 'cart', 'ci.sh': 'true' }, 'Break the cart');
    await see('See the evidence');
    const [{ id }] = await project.api('/approvals?peek');
    await project.api(`/approvals/${id}/approve`, {});
    expect(await depth()).toMatchObject({ answers: 2, opened: 1 });
  });

  test('reviews a decision beside its triage, and shows trust and the figures', async () => {
    await project.ended(broken);
    await visit('Review');
    await page.getByRole('button', { name: 'Break the cart' }).click();
    await see('10 of 10 failed', panel('Flake triage in staging'));
    await press('Disagree');
    await see('disputed');
    await visit('Trust');
    await see('autonomy is set to on-rails', panel('shop'));
    await visit('Delivery');
    await see('1 to production');
    expect(await project.api('/delivery')).toMatchObject({ deployments: 1, failed: 0, leadMs: expect.any(Number) });
  });

  test('searches and exports the audit trail', async () => {
    await visit('Audit');
    await see('intact');
    await page.getByLabel('Text').fill('ONERROR');
    await press('Search');
    await see(HOSTILE, page.locator('summary', { hasText: 'run.admitted' }));
    const [download] = await Promise.all([page.waitForEvent('download'), press('Export CSV')]);
    const rows = parse(readFileSync(await download.path()), { bom: true, columns: true });
    expect(rows.filter(({ event }) => !event.includes('onerror'))).toEqual([]);
    expect(JSON.parse(rows.at(-1).event)).toMatchObject({ type: 'run.admitted', run: run.id, title: HOSTILE });
    // How closely a named person looked is nobody's to search for.
    expect((await project.api('/audit/entries?text=isStamp')).entries).toEqual([]);
  });

  test('halts on a phone, and says when the kill is confirmed', async () => {
    await page.setViewportSize({ width: 375, height: 700 });
    const deploy = project.pauseAt('deploy');
    const sha = project.merge({ FAILS: null, 'ci.sh': project.git('show', `${project.first}:ci.sh`).concat('\n') });
    await deploy.reached();
    await press('Halt');
    await press('Halt now');
    await see('Kill confirmed in');
    await see('1 run stopped');
    await press('Close');
    await see('Everything is halted by');
    expect(await project.ended(sha)).toMatchObject({ status: 'halted' });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  });

  test('says when the connection drops, and catches up after a restart', async () => {
    await project.down();
    await see('Connection lost');
    const resumed = page.waitForResponse(/api\/events\?after=[1-9]/, { timeout: 0 });
    appendFileSync(join(project.folder, 'belay.yaml'), 'origin: https://belay.test\n');
    await project.up('--port', new URL(project.url).port);
    await project.api('/halt', { scope: { service: 'shop' }, reason: 'while you were away' });
    await resumed;
    await see('while you were away');
    await expect.poll(() => page.getByText('Connection lost').count(), { timeout: 60_000 }).toBe(0);
  });

  test('signs a person in by token, and out when it is revoked', async () => {
    const { id, token } = await project.api('/tokens', { person: 'viewer' });
    await press('Sign out');
    await page.getByLabel('Personal token').fill(token);
    await press('Sign in');
    await see('while you were away');
    expect(await page.getByRole('button', { name: 'Resume' }).count()).toBe(0);
    await project.api(`/tokens/${id}/revoke`, {});
    await see('Sign in to Belay');

    await page.goto((await project.json('dashboard')).url.replace('https://belay.test', project.url));
    await see('Resume');
    expect(trouble).toEqual([]);
  });

  test('behind TLS, links lead to the origin and the cookie is secure', async () => {
    const [origin, code] = (await project.api('/links', {})).url.split('/#/sign-in/');
    const request = { method: 'POST', headers: { origin }, body: JSON.stringify({ code }) };
    const { headers } = await fetch(`${project.url}/api/session`, request);
    expect([origin, headers.get('set-cookie')]).toEqual(['https://belay.test', expect.stringContaining('Secure')]);
  });
});
