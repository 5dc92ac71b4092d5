// The ways in which Belay tells people and monitoring what is happening, and hears from Slack.
import { send } from '../activities/http.ts';
import { pagerDutySink } from '../activities/notify/pagerduty.ts';
import { consoleSink, type Sink } from '../activities/notify/sink.ts';
import { webhookSink } from '../activities/notify/webhook.ts';
import type { Config } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';
import type { HookParts } from '../supervisor/inbound/hooks.ts';
import { follow } from '../supervisor/outbound/follow.ts';
import { reportToForge } from '../supervisor/outbound/forge-reports.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { type Report, Sweep } from '../supervisor/sweeps/sweep.ts';
import type { Credentials } from './credentials.ts';

export interface Channels {
  sinks: Sink[];
  start(supervisor: Supervisor, problems: () => string[]): Promise<Pick<HookParts, 'fromSlack'>>;
}

/** Reads the credentials, and changes nothing until started. */
export async function openChannels(
  { notify, slack: slackConfig, services }: Config,
  credentials: Credentials,
  report: Report,
): Promise<Channels> {
  const secretUrl = (text: string, place: string) => {
    const url = credentials.secret(text, place);
    if (URL.canParse(url) && /^https?:/.test(url)) return url;
    throw new InputError(`belay.yaml: ${place} must be an http or https URL.`);
  };
  const sinks = [consoleSink(report)];
  if (notify.webhook) sinks.push(webhookSink(secretUrl(notify.webhook, 'notify.webhook')));
  if (notify.pagerduty)
    sinks.push(
      pagerDutySink({
        ...notify.pagerduty,
        routingKey: credentials.secret(notify.pagerduty.routingKey, 'notify.pagerduty'),
      }),
    );
  const heartbeat = notify.heartbeat && {
    ...notify.heartbeat,
    url: secretUrl(notify.heartbeat.url, 'notify.heartbeat'),
  };
  const slack = slackConfig && (await import('./slack.ts')).openSlack(slackConfig, credentials, report);
  if (slack) sinks.push(slack.sink);

  async function start(supervisor: Supervisor, problems: () => string[]) {
    const { ledger } = supervisor;
    if ([...services.values()].some(({ forge }) => forge))
      supervisor.keep(await follow(ledger, 'the forge', reportToForge(supervisor, report), report));
    if ([...services.values()].some(({ repair }) => repair)) {
      const { startRepairs } = await import('../supervisor/inbound/repairs.ts');
      supervisor.keep(await follow(ledger, 'repairs', startRepairs(supervisor), report));
    }
    if (wantsTraces()) {
      const { reportTraces } = await import('../supervisor/outbound/traces.ts');
      supervisor.keep(await follow(ledger, 'OpenTelemetry', await reportTraces(ledger.installation), report));
    }
    if (heartbeat) {
      // Silence is the alarm, so a Belay that cannot release keeps silent too.
      const beat = async (signal: AbortSignal) =>
        void (problems().length === 0 && (await send(heartbeat.url, {}, signal)));
      supervisor.keep(new Sweep('the heartbeat', heartbeat.every, beat, report));
    }
    return { fromSlack: await slack?.start(supervisor) };
  }
  return { sinks, start };
}

function wantsTraces(): boolean {
  const {
    OTEL_EXPORTER_OTLP_ENDPOINT: all,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: traces,
    OTEL_SDK_DISABLED,
    OTEL_TRACES_EXPORTER,
  } = process.env;
  return Boolean(all || traces) && OTEL_SDK_DISABLED?.toLowerCase() !== 'true' && OTEL_TRACES_EXPORTER !== 'none';
}
