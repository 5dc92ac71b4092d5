import type { EvalReport, ScenarioResult } from '../domain/evals.ts';
import { clip, count } from '../domain/text.ts';
import { paint, plain } from './output.ts';

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

function complaintsOf({ name, failures }: ScenarioResult): string[] {
  const lines = failures.flatMap(({ seed, level, rung, problems }) =>
    problems.map(
      (problem) => `seed ${seed}, at ${level}${rung ? ` (rung ${rung})` : ''}: ${problem.replace(/\s+/g, ' ')}`,
    ),
  );
  return [
    ...lines,
    ...failures.slice(0, 1).map(({ seed }) => `again: belay eval --only ${quoted(name)} --seed ${seed}`),
  ];
}

/** A scenario that was played once for each of several pipelines says which. */
function titleOf({ name, services }: ScenarioResult, { scenarios }: EvalReport): string {
  const isRepeated = scenarios.filter((each) => each.name === name).length > 1;
  return isRepeated ? `${name} (${clip(services.join(', '), 60)})` : name;
}

export function inWords(report: EvalReport): string {
  const { scenarios, passed, failed, skipped, plays, seconds, spent, recorded } = report;
  const hasFailed = ({ failures }: ScenarioResult) => Number(failures.length > 0);
  // Failures last, where they are seen.
  const lines = scenarios
    .toSorted((a, b) => hasFailed(a) - hasFailed(b))
    .flatMap((scenario) => {
      const mark = scenario.passed ? paint('green', '✓') : hasFailed(scenario) ? paint('red', '✗') : '-';
      const note = scenario.skipped ?? (scenario.cutShort > 0 && 'stopped early, and safely');
      const title = `${mark} ${titleOf(scenario, report)}${note ? paint('dim', ` (${note})`) : ''}`;
      return [title, ...complaintsOf(scenario).map((line) => `    ${line}`)];
    });
  return [
    ...lines,
    `Evals: ${passed} passed${skipped > 0 ? `, ${skipped} skipped` : ''} and ${failed} failed, in ${count(plays, 'play')} and ${seconds} s.`,
    spent ? `Models: ${count(spent.calls, 'call')}, ${spent.tokens} tokens, $${spent.usd.toFixed(2)}.` : [],
    recorded ? [] : 'No grade was recorded.',
  ]
    .flat()
    .join('\n');
}

/** XML has no way at all to write control characters, or half a surrogate pair. */
const escaped = (text: string): string =>
  plain(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, '')
    .replace(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export function asJunit(report: EvalReport): string {
  const { scenarios, failed, skipped, seconds } = report;
  const cases = scenarios.map((scenario) => {
    const complaints = complaintsOf(scenario).map(escaped);
    const outcome = scenario.passed
      ? ''
      : complaints.length > 0
        ? `<failure message="${complaints[0]}">${complaints.join('\n')}</failure>`
        : `<skipped message="${escaped(scenario.skipped ?? '')}"/>`;
    const names = `classname="${escaped(scenario.file)}" name="${escaped(titleOf(scenario, report))}"`;
    return `    <testcase ${names} time="${scenario.seconds}">${outcome}</testcase>`;
  });
  const totals = `tests="${scenarios.length}" failures="${failed}" skipped="${skipped}" time="${seconds}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites>',
    `  <testsuite name="belay eval" ${totals}>`,
    ...cases,
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n');
}
