import type { Status } from '../domain/run.ts';
import { clip, clock, formatDuration, roughDuration, short } from '../domain/text.ts';
import type { TrustView } from '../domain/trust-views.ts';
import {
  type ApprovalView,
  type PlanView,
  type RunView,
  type ServiceView,
  type StoryLine,
  toneOf,
} from '../domain/views.ts';
import { paint, table } from './output.ts';

const TONES = { good: 'green', bad: 'red', waiting: 'yellow', plain: 'reset' } as const;
const GLYPHS = { good: '✓', bad: '✗', waiting: '!', plain: ' ' };

const statusWord = (status: Status): string => paint(TONES[toneOf(status)], status);

export const ago = (time: string | number) =>
  `${roughDuration(Math.max(1000, Date.now() - new Date(time).getTime()))} ago`;

export const outcomes = (runs: RunView[]): string =>
  runs.map(({ id, status, reason }) => `${id} ${statusWord(status)}: ${reason}`).join('\n') ||
  'No service is affected by that commit. --service releases one anyway.';

export const runList = (runs: RunView[]): string =>
  runs.length === 0
    ? 'No runs yet. Merge something, or run `belay release`.'
    : table([
        ['RUN', 'STATUS', 'STARTED', 'TITLE', 'REASON'],
        ...runs.map((run) => [
          run.id,
          statusWord(run.status),
          ago(run.startedAt),
          clip(run.title, 40),
          clip(run.reason, 100),
        ]),
      ]);

export function story(lines: StoryLine[]): string {
  const rendered: string[] = [];
  for (const [index, { at, phase, claim, tone, text, details = [] }] of lines.entries()) {
    const isQuiet = claim && tone === 'plain' && phase !== 'plan';
    // A routine decision shares the line of the reflection before it.
    if (isQuiet && phase === 'decide' && lines[index - 1]?.phase === 'reflect' && !lines[index - 1]?.details?.length) {
      rendered.push(`${rendered.pop()}${paint('dim', `  → decide: ${text.split(':', 1)}`)}`);
      continue;
    }
    const body = `${phase.padEnd(7)} ${GLYPHS[tone]} ${text.replaceAll('\n', ' ')}`;
    rendered.push(
      `${paint('dim', clock(at))}  ${paint(isQuiet ? 'dim' : phase === 'act' ? 'bold' : TONES[tone], body)}`,
    );
    rendered.push(...details.map((detail) => `${' '.repeat(22)}${detail.replaceAll('\n', ' ')}`));
  }
  return rendered.join('\n');
}

export const services = (views: ServiceView[]): string =>
  views
    .map(({ service, level, environments, hold, halt, runs, problem }) => {
      const rows = environments.map(({ name, live, state, rollbackTarget }) => [
        name,
        state === 'unknown' ? '?' : short(live),
        paint(state === 'verified' ? 'green' : 'yellow', state),
        rollbackTarget ? `rollback target ${short(rollbackTarget)}` : 'no rollback target',
      ]);
      return [
        `${paint('bold', service)} (${level})`,
        table(rows, '  '),
        halt &&
          paint(
            'red',
            `  ${halt.reason}; \`belay resume ${'all' in halt.scope ? '--all' : `--service ${service.replace(/[()]/g, '')}`}\` lifts it`,
          ),
        hold && paint('yellow', `  hold: ${hold.reason}, so the next release asks`),
        problem && paint('red', `  cannot see the branch: ${problem}`),
        ...runs.map((run) => `  ${outcomes([run])}`),
      ]
        .filter(Boolean)
        .join('\n');
    })
    .concat(
      [
        ...new Set(
          views.flatMap(({ findings }) =>
            findings.map(
              ({ about, scope, run, evidence }) => `Found by ${run} (${about} in ${scope}): ${clip(evidence, 200)}`,
            ),
          ),
        ),
      ].join('\n') || [],
    )
    .join('\n\n');

export const approval = ({
  id,
  service,
  sha,
  title,
  actions,
  reasons,
  evidence,
  approversNeeded,
  approvedBy,
  expiresAt,
}: ApprovalView): string =>
  `${paint('bold', id)}  ${service} ${short(sha)} "${title}"\n${table(
    [
      ['to', actions.join(', ')],
      ...reasons.map(({ why }) => ['because', why]),
      ...evidence.flatMap(([label, text]) => text.split('\n').map((line, index) => [index === 0 ? label : '', line])),
      ...(approversNeeded > 1
        ? [['approvers', `${approvedBy.length} of ${approversNeeded} ${approvedBy.join(', ')}`]]
        : []),
      ['expires', `in ${formatDuration(Math.max(0, Date.parse(expiresAt) - Date.now()))}`],
    ],
    '  ',
  )}`;

export const approvals = (views: ApprovalView[]): string =>
  views.map(approval).join('\n\n') || 'Nothing is waiting for approval.';

const ANSWERS = {
  acts: '',
  screened: 'is screened by a model',
  asks: 'asks',
  waits: 'waits',
  covered: 'under the same approval',
  escalates: 'stops and escalates',
  denied: 'DENIED',
};

export const plans = (views: PlanView[]): string =>
  views
    .map(({ service, sha, level, change, steps, problems }) => {
      const rows = steps.map(({ title, answer, reasons }, index) => {
        const why =
          answer === 'acts' || answer === 'covered' ? '' : `: ${reasons.map((reason) => reason.why).join('; ')}`;
        return [`${index + 1}.`, title, paint(answer === 'covered' ? 'dim' : 'yellow', `${ANSWERS[answer]}${why}`)];
      });
      const heading = `${paint('bold', service)} ${short(sha)} at ${level}: ${change}`;
      return [heading, table(rows, '  '), ...problems.map((problem) => paint('red', `  ✗ ${problem}`))].join('\n');
    })
    .join('\n\n') || outcomes([]);

export const levelInForce = ({ service, mode, configured, effective, lacks }: TrustView): string =>
  mode === 'observe'
    ? `${service} is observed: Belay changes nothing there.`
    : effective === configured
      ? `${service} is at ${paint('green', effective)}, as configured.`
      : `${service} is at ${paint('yellow', effective)}, not the configured ${configured}, because ${lacks.join(', and ')}.`;
