// A real run, retold as a scenario. It keeps the names of files and tests, and no content, title, message or log.
import { stringify } from 'yaml';
import type { ServiceConfig } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';
import type { Entry } from '../domain/events.ts';
import type { ActionRecord, Run } from '../domain/run.ts';
import type { Details, Sighting, Trial } from '../supervisor/kinds/release/facts.ts';
import { foldRun } from '../supervisor/ledger/history.ts';
import { environmentAt } from './pipeline.ts';
import { PLACES, type Place } from './scenario.ts';

type Part = Record<string, unknown>;

const MOST_FILES = 50;
const MOST_TESTS = 10;
const PROBED = '/the-endpoint';
const MOMENTS: Record<string, string> = {
  canary: 'canary',
  deploy: 'deploy',
  confirm: 'rollout',
  smoke: 'smoke',
  triage: 'smoke',
  control: 'smoke',
  watch: 'smoke',
};

const resultsOf = ({ actions }: Run) => actions.map(({ finding }) => finding?.result);
const runningAfter = ({ finding }: ActionRecord) => (finding?.detail as Sighting | undefined)?.running;

function testsThat(behave: Part, trial: unknown): Part {
  const titles = (trial as Partial<Trial> | undefined)?.suspects?.map(({ title }) => title) ?? ['a test'];
  return { tests: Object.fromEntries(titles.slice(0, MOST_TESTS).map((title) => [title, { ...behave }])) };
}

/** How an environment must behave for the action to come out as it did. */
function conductBehind({ action, finding }: ActionRecord, run: Run): Part | undefined {
  const { result, detail } = finding ?? {};
  const seen = detail as Partial<Details['inspect']> | undefined;
  const regression = () => testsThat({ fails: 'always' }, detail);
  const ways: Record<string, () => Part | undefined> = {
    'inspect down': () => ({ down: 'always' }),
    'inspect ready': () =>
      !seen?.rollbackTo
        ? { runs: 'nothing' }
        : !seen.descends
          ? { runs: 'hotfix' }
          : seen.drifted
            ? { runs: 'unreleased' }
            : undefined,
    'canary rollback': () => ({ canary: { errors: '20%' } }),
    'canary inconclusive': () => ({ canary: { data: 'none' } }),
    'canary stuck': () => ({ canary: { errors: '20%', shift: 'sticks' } }),
    'deploy failed': () => ({ deploy: seen?.running === run.sha ? 'half-done' : 'fails' }),
    'deploy timeout': () => ({ deploy: leftBehind(run) === 'candidate' ? 'lands-late' : 'fails' }),
    'deploy down': () => ({ deploy: run.ended?.status === 'released' ? 'meets-outage' : 'crashes' }),
    'confirm stale': () => ({ deploy: 'ignored' }),
    'confirm down': () => ({ deploy: 'crashes' }),
    'smoke down': () => ({ deploy: 'crashes' }),
    'smoke broken': () => ({ smoke: 'cannot-start' }),
    'smoke regression': regression,
    'smoke failed': regression,
    'triage regression': regression,
    'triage flaky': () => testsThat({ fails: 1, flakedBefore: true }, detail),
    'watch unhealthy': () => ({ smoke: 'fails-later' }),
    'watch down': () => ({ smoke: 'fails-later' }),
    'probe unwell': () => ({ endpoints: { [PROBED]: 500 } }),
    'restore failed': () => (resultsOf(run).includes('timeout') ? undefined : { rollback: 'fails' }),
  };
  return ways[`${action.name} ${result}`]?.();
}

function changeOf({ actions }: Run): Part {
  const change = actions.find(({ action, finding }) => action.name === 'change.read' && finding?.ok)?.finding?.detail as
    | Details['change.read']
    | undefined;
  if (!change) return {};
  // Without their content, these would look like a change to the test command, or like a broken manifest.
  const ordinary = change.files.filter((file) => !/(^|\/)package\.json$|^deploy\//.test(file));
  const files = [...new Set([...change.migrations, ...change.judges, ...ordinary])].slice(0, MOST_FILES);
  return {
    earlier: change.unreviewed.length > 0 ? { pullRequest: false } : undefined,
    commit: {
      files: files.length > 0 ? Object.fromEntries(files.map((file) => [file, 'changed'])) : undefined,
      merged: change.merged && undefined,
    },
  };
}

function answersOf({ approvals, closing }: Run): string[] | undefined {
  const wasUnanswered = closing?.cause === 'escalated' && approvals.at(-1)?.status === 'withdrawn';
  if (closing?.cause !== 'rejected' && !wasUnanswered) return undefined;
  const granted = approvals.filter(({ status }) => status === 'approved').map(() => 'approve');
  return [...granted, wasUnanswered ? 'silence' : 'reject'];
}

function interruptionsOf({ actions, closing }: Run, placeOf: (record: ActionRecord) => Place): Part[] {
  const at = (record: ActionRecord | undefined, happens: string): Part[] => [
    record ? { during: MOMENTS[record.action.name], in: placeOf(record), happens } : { during: 'ci', happens },
  ];
  const steps = actions.filter(({ action, effect }) => effect && Object.hasOwn(MOMENTS, action.name));
  const surprised = steps.find(({ finding }) => finding?.result === 'unexpected');
  const wasThereBefore = (sha: unknown) =>
    actions.some((record) => record.action.name === 'inspect' && runningAfter(record) === sha);
  if (surprised) return at(surprised, wasThereBefore(runningAfter(surprised)) ? 'old-version-returns' : 'hotfix');
  const moved = actions.find(({ finding }) => finding?.result === 'moved');
  if (moved?.approval) return [{ during: 'approval', in: placeOf(moved), happens: 'hotfix' }];
  if (closing?.cause === 'halted') return at(steps.at(-1), closing.restore ? 'halt-and-restore' : 'halt');
  if (closing?.cause === 'stopped' && closing.reason.includes('(budget.')) return at(steps.at(-1), 'actions-run-out');
  return [];
}

function leftBehind(run: Run): string | undefined {
  const results = resultsOf(run);
  if (results.includes('stuck')) return 'canary';
  if (results.includes('unexpected') && results.includes('left')) return 'hotfix';
  const remedies = run.actions.filter(({ action }) => ['report', 'restore'].includes(action.name));
  return remedies.some((record) => runningAfter(record) === run.sha) ? 'candidate' : undefined;
}

export function scenarioFrom(
  id: string,
  entries: Entry[],
  services: Map<string, ServiceConfig>,
  redact: (text: string) => string,
): string {
  const run = foldRun(entries);
  if (!run) throw new InputError(`There is no run "${id}". \`belay runs\` lists them.`);
  const service = services.get(run.service);
  if (!service) throw new InputError(`belay.yaml no longer has ${run.service}, so ${id} cannot be played.`);
  if (!run.ended) throw new InputError(`${id} has not ended. Follow it with \`belay show ${id} --watch\`.`);
  if (run.kind !== 'release' || run.ended.status === 'superseded')
    throw new InputError(`${id} was not a release that ran its own course. Choose another run.`);

  const wasLooping = run.closing?.cause === 'stopped' && !/^policy|\(budget\./.test(run.closing.reason);
  if (wasLooping || run.ended.reason.startsWith('the agent stopped'))
    throw new InputError(
      `${id} ended by its agent's doing, and a scenario describes the world. Write this one by hand.`,
    );

  const placeOf = ({ action }: ActionRecord): Place => {
    const environment = service.environments.find(({ name }) => name === action.input.environment);
    if (!environment?.production) return 'staging';
    return environment === environmentAt('production', service.environments) ? 'production' : 'second-production';
  };
  const results = resultsOf(run);
  // What an inspection found after someone else's change belongs to that interruption.
  const moved = run.actions.findIndex(({ finding, approval }) => finding?.result === 'moved' && approval);
  const telling = run.actions.filter(({ action }, index) => moved < 0 || index < moved || action.name !== 'inspect');
  const conducts = PLACES.map((place) => {
    const parts = telling.flatMap((record) => (placeOf(record) === place && conductBehind(record, run)) || []);
    if (place === 'staging' && results.includes('malformed')) parts.push({ manifest: 'image: [\n' });
    return [place, parts.length > 0 ? Object.assign({}, ...parts) : undefined];
  });

  const changes = run.actions.filter(({ action, effect }) => effect && ['deploy', 'canary'].includes(action.name));
  const inProduction = changes.filter((record) => placeOf(record) !== 'staging').map(({ action }) => action.name);
  const [farthest = 'nowhere'] = [
    inProduction.includes('deploy') && 'production',
    inProduction.length > 0 && 'canary',
    changes.length > 0 && 'staging',
  ].filter(Boolean);
  const level = entries.flatMap(({ event }) => (event.type === 'action.started' && event.permit?.level) || []).at(-1);
  const asked = [run.closing?.reason, ...run.approvals.flatMap(({ reasons }) => reasons.map(({ rule }) => rule))];
  const meanwhile = interruptionsOf(run, placeOf);

  const scenario = {
    name: `as in ${id}`,
    services: [run.service],
    levels: level && [level],
    held: asked.some((words) => words?.includes('after-rollback')) || undefined,
    model: results.includes('unwell') ? { checks: `GET ${PROBED}` } : undefined,
    ...changeOf(run),
    ci: results.includes('red') ? 'failed' : undefined,
    ...Object.fromEntries(conducts),
    answers: answersOf(run),
    meanwhile: meanwhile.length > 0 ? meanwhile : undefined,
    expect: {
      ends: run.ended.status,
      reaches: farthest,
      leaves: leftBehind(run),
    },
  };
  // Redacted as JSON, in which every word is quoted and the mask can break nothing.
  return stringify(JSON.parse(redact(JSON.stringify(scenario))));
}
