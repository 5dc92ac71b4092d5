import { section } from '../../activities/slack/blocks.ts';
import { FRESH_MS, requestIn, type SlackRequest } from '../../activities/slack/inbound.ts';
import type { Post, Slack } from '../../activities/slack/slack.ts';
import { InputError, messageOf } from '../../domain/errors.ts';
import { NotEntitled, type Person, requireRole } from '../../domain/people.ts';
import { isCalled } from '../../domain/standing.ts';
import type { Scope } from '../../domain/state.ts';
import { count, short, some } from '../../domain/text.ts';
import { answered, liftedToo, type ServiceView } from '../../domain/views.ts';
import { answerApproval } from '../gate/approvals.ts';
import { questionsOpen } from '../gate/joint-approvals.ts';
import { digestOf, markDecision, reviewView } from '../ladder/review.ts';
import { postOf } from '../outbound/slack-reports.ts';
import type { Supervisor } from '../supervisor.ts';
import { rollback } from './baselines.ts';
import { status } from './queries.ts';
import { scopeNamed } from './scopes.ts';

const USAGE =
  '/belay status [SERVICE]\n/belay halt RUN|SERVICE|all [reason]\n/belay resume RUN|SERVICE|all\n/belay rollback SERVICE\n/belay review\n/belay agree|disagree|resolve RUN [comment]';
const SERVICES_SHOWN = 20;

/** Takes payloads that are known to come from Slack, and answers each once. */
export function slackCommands(
  supervisor: Supervisor,
  slack: Slack,
  redact: (text: string) => string,
  report: (problem: string) => void,
) {
  const seen = new Set<string>();
  return (payload: unknown): void => {
    const request = requestIn(payload);
    if (!request || seen.has(request.id)) return;
    // A rollback that was replayed would go back twice. Older requests fail the signature's timestamp.
    seen.add(request.id);
    setTimeout(() => seen.delete(request.id), 2 * FRESH_MS).unref();
    obey(supervisor, request)
      .catch((error) => [redact(messageOf(error))])
      .then((answer) =>
        slack.respond(
          request.responseUrl,
          Array.isArray(answer) ? { text: 'Belay answered.', blocks: answer.map(section) } : answer,
          supervisor.stopping,
        ),
      )
      .catch((error) => report(`answering in Slack: ${messageOf(error)}`));
  };
}

async function obey(supervisor: Supervisor, { member, words }: SlackRequest): Promise<string[] | Post> {
  const { config, ledger, halts, glances } = supervisor;
  const [name, entry] = Object.entries(config.people).find(([, { slack }]) => slack === member) ?? [];
  if (!name || !entry)
    throw new NotEntitled(
      `Belay does not know you. The owner can add \`slack: ${member}\` under \`people\` in belay.yaml.`,
    );
  const person: Person = { name, ...entry };
  const [written = '', subject, ...rest] = words;
  const verb = written.toLowerCase();
  const comment = rest.join(' ').slice(0, 500) || undefined;
  if (verb === 'status')
    return describe((await status(supervisor)).filter(({ service }) => !subject || isCalled(service, subject)));
  if (verb === 'review') return postOf(digestOf(reviewView(supervisor)));
  if (!subject) return [USAGE];

  switch (verb) {
    case 'approve':
    case 'reject': {
      requireRole(person, 'approve');
      // The message shows the evidence, and Slack does not say when it was read.
      const asked = questionsOpen(ledger).find(({ approval }) => [approval.id, approval.joint].includes(subject));
      glances.show(person, subject, asked?.approval.askedAt);
      const answer = { approved: verb === 'approve', by: person, attention: glances.measure(person, subject) };
      return [answered(await answerApproval(ledger, subject, answer), answer.approved)];
    }
    case 'agree':
    case 'disagree':
    case 'resolve':
      requireRole(person, 'approve');
      glances.show(person, subject, (await ledger.run(subject))?.ended?.at);
      return [(await markDecision(supervisor, { run: subject, mark: verb, comment }, person)).says];
    case 'halt': {
      const scope = await scopeOf(supervisor, subject);
      const { runs, recorded } = await halts.halt({
        scope,
        by: name,
        reason: comment,
      });
      if (runs.length === 0 && 'run' in scope) return [`${subject} has already ended.`];
      return [
        `Halted ${subject}: ${count(runs.length, 'run')} stopped, and no local process is left. Withdrawing canaries and cancelling remote work come next; the release's message will say what is where.${recorded ? '' : ' The ledger cannot be written, so do not restart Belay.'}`,
      ];
    }
    case 'resume': {
      requireRole(person, 'operate');
      const report = await halts.resume(await scopeOf(supervisor, subject), name);
      return [`Resumed ${subject}${report.runs.length > 0 ? `: ${some(report.runs)}` : ''}.`, ...liftedToo(report)];
    }
    case 'rollback': {
      requireRole(person, 'operate');
      const { id, title } = await rollback(supervisor, { service: subject }, name);
      return [`${title} has started as ${id}.`];
    }
    default:
      return [USAGE];
  }
}

async function scopeOf(supervisor: Supervisor, subject: string): Promise<Scope> {
  const scope = await scopeNamed(supervisor, subject);
  if (scope) return scope;
  throw new InputError(`"${subject}" is no service and no run.\n${USAGE}`);
}

function describe(views: ServiceView[]): string[] {
  const paragraphs = views
    .slice(0, SERVICES_SHOWN)
    .map(({ service, level, environments, halt, hold, runs }) =>
      [
        `${service} (${level})${halt ? `, ${halt.reason}` : ''}${hold ? ', next release asks' : ''}`,
        ...environments.map(({ name, live, state }) => `${name}: ${short(live)}, ${state}`),
        ...runs.map(({ id, status }) => `${id}: ${status}`),
      ]
        .join('\n')
        .slice(0, 500),
    );
  if (views.length > SERVICES_SHOWN)
    paragraphs.push(`And ${views.length - SERVICES_SHOWN} more: /belay status SERVICE`);
  return paragraphs.length > 0 ? paragraphs : ['There is no such service.'];
}
