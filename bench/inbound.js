// From a forge or Slack to the ledger. GitHub and Slack are the tests' stand-ins, on loopback.

import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { deliver, GitHub, REPOSITORY, TOKEN, WEBHOOK_SECRET } from '../test/support/github.js';
import { Project } from '../test/support/project.js';
import { SLACK_ENV, Slack } from '../test/support/slack.js';
import { figure, timed } from './measure.js';

const RELEASES = 40;
const BURST = 1000;

export async function inbound() {
  const examples = JSON.parse(
    readFileSync('node_modules/@octokit/webhooks-examples/api.github.com/index.json', 'utf8'),
  );
  const payload = examples
    .find(({ name }) => name === 'pull_request')
    .examples.find(({ action }) => action === 'closed');
  const github = await new GitHub().listen();
  const slack = Object.assign(await new Slack().listen('socket'), { limitsPosts: false });
  const forge = {
    kind: 'github',
    url: github.url,
    repository: REPOSITORY,
    token: TOKEN,
    webhookSecret: WEBHOOK_SECRET,
  };
  const project = new Project({
    settings: { autonomy: 'hitl', slack: slack.config, people: { lead: { roles: ['approve'], slack: 'ULEAD' } } },
    service: { repository: { url: '../shop.git', poll: '1h' }, forge, ci: { checks: ['build'] } },
  });
  Object.assign(project.env, SLACK_ENV);
  const merge = () => {
    const sha = project.merge();
    github.merged([sha]);
    github.check(sha, 'build', 'success');
    return sha;
  };

  try {
    await project.up();
    const [toAction, afterClick] = [[], []];
    for (let index = 0; index < RELEASES; index++) {
      const sha = merge();
      const sentAt = [Date.now()];
      await deliver(project.url, 'pull_request', payload);
      for (const _leg of ['staging', 'production']) {
        const { id } = await project.approval();
        sentAt.push(Date.now());
        await slack.click(project.url, 'ULEAD', { action_id: 'approve', value: id });
      }
      const { story } = await project.api(`/runs/${(await project.runOf(sha, 'released')).id}`);
      const [first, ...clicks] = sentAt.map(
        (at) => Date.parse(story.find((line) => line.phase === 'act' && Date.parse(line.at) >= at).at) - at,
      );
      toAction.push(first);
      afterClick.push(...clicks);
    }

    // Merges keep landing during the burst, and polling is off: only a webhook can get the last one released.
    const deliveries = [];
    let last;
    const post = poster(project.url, JSON.stringify(payload));
    for (let index = 0; index < BURST; index++) {
      if (index % 250 === 249) last = merge();
      deliveries.push(timed(post));
    }
    const answers = await Promise.all(deliveries);
    if ((await project.approveAll(last)).status !== 'released')
      throw new Error('The last merge of the burst was lost.');
    return [
      figure('Webhook to first action', toAction, { target: 250, judged: 0.95 }),
      figure('Slack click to next action', afterClick, { target: 250, judged: 0.95 }),
      figure('Answer in a burst of 1,000 webhooks, none lost', answers, { target: 10_000, judged: 1 }),
    ];
  } finally {
    await project.remove();
    github.close();
    slack.close();
  }
}

/** Each delivery has a connection of its own, as from a forge. */
function poster(url, body) {
  const signature = `sha256=${createHmac('sha256', WEBHOOK_SECRET).update(body).digest('hex')}`;
  const options = {
    method: 'POST',
    agent: new Agent(),
    headers: { 'x-github-event': 'pull_request', 'x-hub-signature-256': signature },
  };
  return () =>
    new Promise((resolve, reject) => {
      const onAnswer = (answer) =>
        answer.resume().statusCode === 202 ? resolve() : reject(new Error(`A webhook got ${answer.statusCode}.`));
      request(`${url}/webhooks/forge`, options, onAnswer).on('error', reject).end(body);
    });
}
