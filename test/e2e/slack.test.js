import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { eventually } from '../support/processes.js';
import { SLACK_ENV, Slack } from '../support/slack.js';
import { describeWithTemporal, start } from '../support/start.js';

const people = {
  lead: { roles: ['approve', 'operate'], slack: 'ULEAD' },
  viewer: { roles: ['view'], slack: 'UVIEWER' },
};

async function inSlack(mode, autonomy = 'hitl') {
  const slack = await new Slack().listen(mode);
  const project = await start({ env: SLACK_ENV, settings: { autonomy, people, slack: slack.config } });
  onTestFinished(() => {
    slack.close();
    expect(slack.faults).toEqual([]);
  });
  const shows = (text) =>
    eventually(`Slack to show "${text}"`, () =>
      slack.topLevel.find(({ blocks }) => JSON.stringify(blocks).includes(text)),
    );
  return {
    slack,
    project,
    shows,
    click: (member, button) => slack.click(project.url, member, button),
    type: (member, text) => slack.command(project.url, member, text),
  };
}

describeWithTemporal('Slack', () => {
  describe.each(['socket', 'http'])('by %s', (mode) => {
    test('a release is approved in its one message, and every click gets the right answer', async () => {
      const { slack, project, shows, click } = await inSlack(mode);
      const sha = project.merge({ app: '' }, `<!channel> @here <@UBOSS> ${'long '.repeat(900)}`);
      const staging = await slack.button('Approve');
      const message = JSON.stringify(slack.topLevel[0].blocks);
      for (const part of [
        'deploy',
        'a person approves every change',
        'CI is green',
        `rolls back to ${project.first.slice(0, 7)}`,
        'Reject',
        'Halt',
      ])
        expect(message).toContain(part);

      expect(await click('USTRANGER', staging)).toContain('does not know you');
      expect(await click('UVIEWER', staging)).toContain('does not have the approve role');
      const twice = await Promise.all([click('ULEAD', staging), click('ULEAD', staging)]);
      expect(twice.sort()).toEqual([
        expect.stringMatching(/^Approved/),
        expect.stringContaining('already approved by lead'),
      ]);

      await shows('to production');
      const production = await slack.button('Approve');
      await project.down('SIGKILL');
      slack.dropSockets();
      await project.up();
      expect(await click('ULEAD', production)).toMatch(/^Approved/);
      await shows(': released');
      expect(project.running('production')).toBe(sha);
      expect(slack.topLevel).toHaveLength(1);
      expect(slack.topLevel[0].blocks.map(({ type }) => type)).not.toContain('actions');
      await eventually('the thread', () =>
        slack.messages.some(({ thread_ts, text }) => thread_ts && text.includes('released')),
      );
      expect([...new Set(slack.pings)]).toEqual(['<@ULEAD>']);
      expect(await project.json('doctor')).toContainEqual({
        what: 'Slack',
        ok: true,
        says: 'signed in as belay in Shop',
      });
    });

    test('/belay: anyone with a role may halt, and only an operator may resume or roll back', async () => {
      const { slack, project, shows, click, type } = await inSlack(mode, 'on-rails');
      const deploy = project.pauseAt('deploy');
      const sha = project.merge();
      await deploy.reached();
      expect(await click('UVIEWER', await slack.button('Halt'))).toContain('1 run stopped');
      const { id } = await project.runOf(sha, 'halted');
      deploy.go();

      slack.dropSockets();
      await eventually('the old socket to go', () => mode === 'http' || slack.sockets.clients.size === 0);
      expect(await type('UVIEWER', `resume ${id}`)).toContain('operate role');
      expect(await type('ULEAD', `Resume  ${id}`)).toContain(id);
      await shows(': released');
      expect(await type('UVIEWER', 'status')).toContain(`production: ${sha.slice(0, 7)}, verified`);
      expect(await type('ULEAD', 'rollback shop')).toContain('has started');
      await shows(': rolled-back');
      expect(project.running('production')).toBe(project.first);
      expect(await type('UVIEWER', 'halt all going home')).toContain('Halted all');
      await shows('halted by viewer: going home');
      for (const nonsense of ['', 'dance now', 'halt nothing'])
        expect(await type('ULEAD', nonsense)).toContain('/belay status');
    });
  });

  test('a forged, stale, replayed or oversized request does nothing', async () => {
    const { slack, project, type } = await inSlack('http');
    await type('ULEAD', 'halt all');
    const halt = slack.lastBody;
    await type('ULEAD', 'resume all');
    const fresh = halt.replace('trigger_id=', 'trigger_id=new');
    expect(await slack.signedPost(project.url, fresh, { secret: 'forged' })).toBe(401);
    expect(await slack.signedPost(project.url, fresh, { ageSeconds: 301 })).toBe(401);
    expect(await slack.signedPost(project.url, `${fresh}&pad=${'x'.repeat(2 ** 21)}`).catch(() => 413)).toBe(413);
    expect(await slack.signedPost(project.url, `${fresh}&ssl_check=1`, { secret: 'forged' })).toBe(200);
    expect(await slack.signedPost(project.url, halt)).toBe(200);
    await setTimeout(300);
    expect(await project.api('/status')).toMatchObject([{ halt: null }]);
  });

  test('while Slack is down the CLI approves; afterwards nothing is lost, and a late click is told so', async () => {
    const { slack, project, shows, click } = await inSlack('socket');
    const superseded = project.merge();
    const late = await slack.button('Approve');
    slack.isDown = true;
    slack.dropSockets();
    const sha = project.merge();
    await project.ended(superseded);
    expect(await project.approveAll(sha)).toMatchObject({ status: 'released' });
    await project.down();
    await project.up();

    slack.isDown = false;
    await shows(': released');
    await shows(': superseded');
    expect(slack.topLevel).toHaveLength(2);
    expect(await click('ULEAD', late)).toContain('no longer needed');
  });

  test('the shipped app manifest asks for what Belay uses, and no more', () => {
    const { oauth_config, settings, features } = parse(readFileSync('docs/slack-app.yaml', 'utf8'));
    expect(oauth_config.scopes.bot).toEqual(['chat:write', 'chat:write.public', 'commands']);
    expect(settings).toMatchObject({ socket_mode_enabled: true, interactivity: { is_enabled: true } });
    expect(features.slash_commands).toMatchObject([{ command: '/belay' }]);
  });
});
