import type { Sink } from '../../activities/notify/sink.ts';
import { button, mentioning, notification, plain, section, textPost } from '../../activities/slack/blocks.ts';
import type { MessageRef, Post, Slack } from '../../activities/slack/slack.ts';
import type { Config } from '../../domain/config.ts';
import type { Entry } from '../../domain/events.ts';
import { openApproval, type Run, type Status } from '../../domain/state.ts';
import { clip, short } from '../../domain/text.ts';
import { approvalView, runView } from '../../domain/views.ts';
import { storyOf } from '../inbound/story.ts';
import type { RunNews } from './follow.ts';

const ICONS: Record<Status, string> = {
  queued: '⏳',
  running: '🚀',
  waiting: '✋',
  released: '✅',
  refused: '🚫',
  'rolled-back': '↩️',
  escalated: '🚨',
  halted: '🛑',
  superseded: '⏭️',
  'rollback-failed': '🔥',
};
const STATES: Record<string, string> = {
  'environment.deploying': 'deploying',
  'environment.verified': 'verified',
  'environment.restored': 'rolled back',
};
const LINES_PER_REPLY = 8;

/** Pages, and what belongs to no run. The rest is told in each run's own message. */
export const slackSink = (slack: Slack): Sink => ({
  name: 'slack',
  async send({ page, run, text }, signal) {
    if (page || !run) await slack.post(textPost(page ? `🚨 ${text}` : text), signal);
  },
});

/** One message per run, updated in place, with the detail in its thread. */
export function reportToSlack(slack: Slack, { people }: Config) {
  const approvers = Object.values(people).flatMap(({ roles, slack }) =>
    slack && roles.includes('approve') ? slack : [],
  );
  const shown = new Map<string, string>();

  return async ({ run, entries, fresh, once, signal }: RunNews): Promise<void> => {
    const message = messageOf(run, entries);
    const content = JSON.stringify(message);
    const ref = (await once('slack', async () => {
      const posted = await slack.post(message, signal);
      shown.set(run.id, content);
      return posted;
    })) as MessageRef;
    if (shown.get(run.id) !== content) await slack.update(ref, message, signal);
    shown.set(run.id, content);
    if (run.ended) shown.delete(run.id);

    // Slack takes about one post a second, so the thread is brought up to date only when the run pauses or ends.
    const isPause = ({ event }: Entry) => ['approval.requested', 'run.queued', 'run.ended'].includes(event.type);
    for (const { seq, event } of fresh.filter(isPause)) {
      const since = entries.findLast((entry) => entry.seq < seq && isPause(entry))?.seq ?? 0;
      const lines = storyOf(entries.filter((entry) => entry.seq > since && entry.seq <= seq)).filter(
        ({ claim, phase }) => !claim && phase !== 'act' && phase !== 'start',
      );
      const texts = lines
        .slice(-4 * LINES_PER_REPLY)
        .map(({ text, tone }) => `${tone === 'bad' ? '✗' : '•'} ${clip(text, 300)}`);
      const blocks = Array.from({ length: Math.ceil(texts.length / LINES_PER_REPLY) }, (_, index) =>
        section(texts.slice(index * LINES_PER_REPLY, (index + 1) * LINES_PER_REPLY).join('\n')),
      );
      // An edit notifies nobody, so a question that is still open is also asked here.
      const isOpenQuestion = event.type === 'approval.requested' && openApproval(run)?.id === event.id;
      const reply = mentioning(isOpenQuestion ? approvers : [], {
        text: notification(`${run.id}: ${lines.at(-1)?.text}`),
        blocks,
      });
      await once(`slack ${seq}`, () => slack.post(reply, signal, ref));
    }
  };
}

function messageOf(run: Run, entries: Entry[]): Post {
  const { status, reason } = runView(run);
  const heading = `${ICONS[status]} ${run.service} ${short(run.sha)}: ${status}`;
  const environments = new Map(
    entries.flatMap(({ event }) =>
      'environment' in event && STATES[event.type] ? [[event.environment, STATES[event.type]]] : [],
    ),
  );
  const places = [...environments].map(
    ([name, state]) => `${name}: ${state === 'deploying' && run.ended ? 'not verified' : state}`,
  );
  const blocks: Post['blocks'] = [
    { type: 'header', text: plain(heading, 150) },
    section(`${run.title}\n${reason}`),
    { type: 'context', elements: [plain([run.id, ...places].join(' · '), 1000)] },
  ];

  const approval = openApproval(run);
  const buttons = run.ended ? [] : [button('Halt', 'halt', run.id, 'danger')];
  if (approval) {
    const { id, actions, reasons, evidence, approversNeeded, approvedBy } = approvalView(run, approval);
    blocks.push(
      section(`To: ${actions.join(', ')}\n${reasons.map(({ why }) => `Because: ${why}`).join('\n')}`),
      // The last lines name the rollback targets, and must survive however long the others are.
      section(
        evidence
          .map(([label, text]) => `${label}: ${clip(text, Math.floor(2400 / evidence.length) - label.length - 3)}`)
          .join('\n'),
      ),
      ...(approversNeeded > 1
        ? [section(`Approved by ${approvedBy.length} of ${approversNeeded} ${approvedBy.join(', ')}`)]
        : []),
    );
    buttons.unshift(button('Approve', 'approve', id, 'primary'), button('Reject', 'reject', id));
  }
  if (buttons.length > 0) blocks.push({ type: 'actions', elements: buttons });
  return { text: notification(`${heading}. ${run.title}`), blocks };
}
