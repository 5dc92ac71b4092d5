import { isFromSlack, listenOnSocket, payloadOfForm } from '../activities/slack/inbound.ts';
import { Slack } from '../activities/slack/slack.ts';
import type { SlackConfig } from '../domain/config-services.ts';
import type { HookParts } from '../supervisor/inbound/hooks.ts';
import { slackCommands } from '../supervisor/inbound/slack-commands.ts';
import { follow } from '../supervisor/outbound/follow.ts';
import { reportToSlack, slackSink } from '../supervisor/outbound/slack-reports.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { type Report, Sweep } from '../supervisor/sweeps/sweep.ts';
import type { Credentials } from './credentials.ts';

const RECONNECT_MS = 1000;

export function openSlack(written: SlackConfig, credentials: Credentials, report: Report) {
  const secret = (text: string | undefined) => text && credentials.secret(text, 'slack');
  const config = {
    ...written,
    botToken: secret(written.botToken) ?? '',
    appToken: secret(written.appToken),
    signingSecret: secret(written.signingSecret),
  };
  const slack = new Slack(config);

  async function start(supervisor: Supervisor): Promise<HookParts['fromSlack']> {
    supervisor.keep(
      await follow(supervisor.ledger, 'Slack', reportToSlack(slack, supervisor.config, supervisor.ledger), report),
    );
    const onPayload = slackCommands(supervisor, slack, credentials.secrets.redact, report);
    const { signingSecret } = config;
    if (!signingSecret) {
      supervisor.keep(
        new Sweep('listening to Slack', RECONNECT_MS, (signal) => listenOnSocket(config, onPayload, signal), report),
      );
      return undefined;
    }
    return (body, timestamp, signature) => {
      const isGenuine = isFromSlack(signingSecret, body, timestamp, signature);
      if (isGenuine) onPayload(payloadOfForm(body));
      return isGenuine;
    };
  }
  const checkSocket = async () => config.appToken && slack.canOpenSocket(config.appToken);
  return { slack, checkSocket, sink: slackSink(slack), start };
}
