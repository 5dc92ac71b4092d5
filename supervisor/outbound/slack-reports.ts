import { LRUCache } from 'lru-cache';
import type { Sink } from '../../activities/notify/sink.ts';
import { button, mentioning, notification, plain, section, textPost } from '../../activities/slack/blocks.ts';
import type { MessageRef, Post, Slack } from '../../activities/slack/slack.ts';
import type { Config } from '../../domain/config.ts';
import type { Entry } from '../../domain/events.ts';
import type { Run, Status } from '../../domain/run.ts';
import { type Notice, openApproval } from '../../domain/state.ts';
import { clip, short, some } from '../../domain/text.ts';
import { type ApprovalView, approvalView, type RunView, runView } from '../../domain/views.ts';
import { openApprovals } from '../gate/joint-approvals.ts';
import { storyOf } from '../inbound/story.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { RunNews } from './follow.ts';

const ICONS: Record<Status, string> = {
  queued: '⏳',
  running: '🚀',
  waiting: '✋',
  released: '✅',
  completed: '✅',
  observed: '👀',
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
const MESSAGES_REMEMBERED = 1000;

/** Pages, and what belongs to no run. The rest is told in each run's own message. */
export const slackSink = (slack: Slack): Sink => ({
  name: 'slack',
  async send(notice, signal) {
    if (notice.page || !notice.run) await slack.post(postOf(notice), signal);
  },
});

export function postOf({ page, text, decisions = [] }: Notice): Post {
  const post = textPost(page ? `🚨 ${text}` : text);
  const marking = decisions.flatMap(({ run, text }): Post['blocks'] => [
    section(clip(text, 300)),
    { type: 'actions', elements: [button('Agree', 'agree', run), button('Disagree', 'disagree', run)] },
  ]);
  return { ...post, blocks: [...post.blocks, ...marking] };
}

/** One message per run, updated in place, with the detail in its thread. */
export function reportToSlack(slack: Slack, { people }: Config, ledger: Ledger) {
  const approvers = Object.values(people).flatMap(({ roles, slack }) =>
    slack && roles.includes('approve') ? slack : [],
  );
  const shown = new LRUCache<string, string>({ max: MESSAGES_REMEMBERED });

  return async ({ run, entries, fresh, once, signal }: RunNews): Promise<void> => {
    // A worker is told of by the run that it works for, unless it has something to ask.
    if (run.parent && run.approvals.length === 0) return;
    // The services of one merge share its first run's message.
    const siblings = run.merge
      ? (await ledger.history.runs({ sha: run.sha })).filter(({ merge }) => merge === run.merge)
      : [];
    const owner = siblings.at(-1)?.id ?? run.id;
    const message = siblings.length > 1 ? messageOfMerge(siblings, openApprovals(ledger)) : messageOf(run, entries);
    const content = JSON.stringify(message);
    const post = async () => {
      const posted = await slack.post(message, signal);
      shown.set(owner, content);
      return posted;
    };
    const ref = (owner === run.id ? await once('slack', post) : refIn(await ledger.history.entries(owner))) as
      | MessageRef
      | undefined;
    if (!ref) throw new Error(`the message of ${owner} is not posted yet`);
    if (shown.get(owner) !== content) await slack.update(ref, message, signal);
    shown.set(owner, content);

    // Slack takes about one post a second, so the thread is brought up to date only when the run pauses or ends.
    const isPause = ({ event }: Entry) => ['approval.requested', 'run.queued', 'run.ended'].includes(event.type);
    // In a merge's thread, only the first to ask and those that did not go well.
    const isWorthTelling = ({ event }: Entry) =>
      siblings.length < 2 ||
      (event.type === 'run.ended' && event.status !== 'released' && event.status !== 'superseded') ||
      (event.type === 'approval.requested' &&
        (!event.joint || openApprovals(ledger).some(({ id, run }) => id === event.joint && run === event.run)));
    for (const { seq, event } of fresh.filter(isPause).filter(isWorthTelling)) {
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
  const halt = run.ended ? [] : [button('Halt', 'halt', run.id, 'danger')];
  blocks.push(...asking(approval && approvalView(run, approval), halt));
  return { text: notification(`${heading}. ${run.title}`), blocks };
}

function messageOfMerge(runs: RunView[], approvals: ApprovalView[]): Post {
  const [{ sha, title, merge = '' }] = runs as [RunView];
  const isOver = runs.every(({ endedAt }) => endedAt);
  const statuses = [...new Set(runs.map(({ status }) => status))].sort();
  const heading = `${short(sha)} in ${runs.length} services: ${isOver ? statuses.join(', ') : 'under way'}`;
  const lines = statuses.map(
    (status) =>
      `${ICONS[status]} ${status}: ${some(
        runs
          .filter((run) => run.status === status)
          .map(({ service }) => service)
          .sort(),
        20,
      )}`,
  );
  // One question at a time. The next appears when it is answered.
  const approval = approvals.find(({ run }) => runs.some(({ id }) => id === run));
  const halt = isOver ? [] : [button('Halt', 'halt', merge, 'danger')];
  return {
    text: notification(`${heading}. ${title}`),
    blocks: [
      { type: 'header', text: plain(heading, 150) },
      section([title, ...lines].join('\n')),
      ...asking(approval, halt),
    ],
  };
}

function asking(approval: ApprovalView | undefined, halt: ReturnType<typeof button>[]): Post['blocks'] {
  if (!approval) return halt.length > 0 ? [{ type: 'actions', elements: halt }] : [];
  const { id, service, actions, reasons, evidence, approversNeeded, approvedBy } = approval;
  // The last lines name the rollback targets, and must survive however long the others are.
  const room = Math.floor(2400 / evidence.length);
  return [
    section(`For ${service}, to: ${actions.join(', ')}\n${reasons.map(({ why }) => `Because: ${why}`).join('\n')}`),
    section(evidence.map(([label, text]) => clip(`${label}: ${text}`, room)).join('\n')),
    ...(approversNeeded > 1
      ? [section(`Approved by ${approvedBy.length} of ${approversNeeded} ${approvedBy.join(', ')}`)]
      : []),
    {
      type: 'actions',
      elements: [button('Approve', 'approve', id, 'primary'), button('Reject', 'reject', id), ...halt],
    },
  ];
}

const refIn = (entries: Entry[]) =>
  entries.flatMap(({ event }) => (event.type === 'report.posted' && event.key === 'slack' ? event.ref : []))[0];
