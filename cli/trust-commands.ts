import type { Command } from 'commander';
import { type Drill, LEVEL_AT } from '../domain/standing.ts';
import { count, formatDuration } from '../domain/text.ts';
import { decisionLine, type ReviewView, recordInWords, type TrustView, teamLine } from '../domain/trust-views.ts';
import { get, post } from './client.ts';
import { type Flags, paint, result, table } from './output.ts';
import { ago } from './render.ts';

const drillInWords = ({ ok, ms, problem }: Drill): string =>
  ok ? `passed: every process was gone in ${formatDuration(ms)}` : `failed: ${problem}`;

function renderTrust(view: TrustView): string {
  const { service, mode, effective, configured, rung, evals, lastEvals, lastDrill, lacks, moves } = view;
  const rows = [
    ['record', recordInWords(view)],
    [
      'evals',
      lastEvals ? `${evals}: ${lastEvals.passed} passed, ${lastEvals.failed} failed, ${ago(lastEvals.at)}` : evals,
    ],
    ['kill drill', lastDrill ? `${drillInWords(lastDrill)}, ${ago(lastDrill.at)}` : 'never held'],
    ...lacks.map((lack, index) => [index === 0 ? `for rung ${rung + 1}` : '', paint('yellow', lack)]),
    ...moves.slice(0, 3).map(({ at, from, to, why }) => [ago(at), `rung ${from} to ${to} (${LEVEL_AT[to]}): ${why}`]),
  ];
  const level = paint(effective === configured ? 'green' : 'yellow', effective);
  const heading = `${paint('bold', service)} is at ${level}, rung ${rung} of 4 (configured: ${configured}${mode === 'observe' ? '; only observing' : ''})`;
  return `${heading}\n${table(rows, '  ')}`;
}

const renderReview = ({ decisions, later, unlisted, teams }: ReviewView): string =>
  [
    ...decisions.map(decisionLine),
    later > 0 && `Once these are marked, ${later} more follow.`,
    unlisted > 0 && `${count(unlisted, 'more decision')} like these will not be listed.`,
    decisions.length > 0
      ? '\n`belay show RUN` opens the evidence. Then `belay review agree RUN`, or `disagree`.'
      : 'Nothing is waiting for review.',
    ...teams.map(teamLine),
  ]
    .filter(Boolean)
    .join('\n');

const MARKS = {
  agree: 'the decision was right',
  disagree: 'it was not; this blocks promotion until it is resolved',
  resolve: 'settle a disagreement; it needs a comment',
};

export function addTrustCommands(program: Command): void {
  program
    .command('trust')
    .description('the level in force for each service, the evidence, and what the next rung lacks')
    .action(async (flags: Flags) =>
      result(flags, await get<TrustView[]>('/trust'), (views) => views.map(renderTrust).join('\n\n')),
    );

  const review = program
    .command('review')
    .description('what Belay decided by itself, for people to mark')
    .action(async (flags: Flags) => result(flags, await get<ReviewView>('/review'), renderReview));
  for (const [mark, description] of Object.entries(MARKS)) {
    review
      .command(`${mark} <run...>`)
      .description(description)
      .option('--comment <text>', 'record this with it')
      .action(async (runs: string[], { comment, ...flags }: Flags & { comment?: string }) => {
        const marked: { says: string }[] = [];
        for (const run of runs) marked.push(await post(`/review/${encodeURIComponent(run)}/${mark}`, { comment }));
        result(flags, marked, () => marked.map(({ says }) => says).join('\n'));
      });
  }

  program
    .command('drill')
    .description('start a harmless run, halt it, and check that it died')
    .action(async (flags: Flags) => {
      const drill = await post<Drill>('/drills');
      result(flags, drill, () => `${drill.run} ${drillInWords(drill)}.`);
      if (!drill.ok) process.exitCode = 1;
    });
}
