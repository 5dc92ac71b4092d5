import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../domain/text.ts';
import { wholeNumber } from './options.ts';

const repeated = (value: string, earlier: string[] = []) => [...earlier, value];

function dollars(text: string): number {
  if (/^\$?\d+(\.\d+)?$/.test(text)) return Number(text.replace('$', ''));
  throw new InvalidArgumentError('Use an amount of dollars, such as 5 or 0.50.');
}

function price(text: string) {
  const [input, output, cached, ...more] = text.split(',').map((part) => dollars(part.trim()));
  if (output !== undefined && more.length === 0) return { input, output, cached };
  throw new InvalidArgumentError('Use INPUT,OUTPUT or INPUT,OUTPUT,CACHED, such as 3,15,0.30.');
}

function time(text: string): number {
  const ms = parseDuration(text);
  if (ms) return ms;
  throw new InvalidArgumentError('Use a time such as 30m or 2h.');
}

export function addWorkCommand(program: Command): void {
  program
    .command('work [backlog]')
    .description('work through a prd.json, a Markdown checklist or a folder of tasks with a coding agent, on a branch')
    .option('--spec <file>', 'what the whole must do; without a backlog, a planner writes one')
    .option('--branch <name>', "where the commits go (default: belay/ and the backlog's name)")
    .option('--service <name>', "work on this service's repository and open a pull request, not on this one")
    .option('--rewind <task>', "go back to this task's commit, and do the later tasks again")
    .option('--retry', 'try again a task that has used up its repairs, or could not be split')
    .optionsGroup('The verdict:')
    .option('--check <command>', 'what must pass for a task to be done (default: by the project files)')
    .option('--setup <command>', 'what readies a fresh checkout')
    .option('--junit <glob>', "the check's reports, by which no test can go missing")
    .option('--protect <glob>', "more files that need a person's leave to change", repeated)
    .option('--steps <names>', 'the steps of each task, such as tidy,implement,review,fix')
    .option('--checkpoint <step>', 'ask a person after this step', repeated)
    .option('--judge', 'end with a judge (default: if there is a --spec)')
    .option('--no-judge', 'end without one')
    .optionsGroup('The agent:')
    .option('--agent <name>', 'claude, codex, pi or any command (default: the first of those on PATH)')
    .option('--model <name>', 'the model')
    .option('--provider <name>', 'anthropic, openai or openai-compatible')
    .option('--model-url <url>', "the API's base, with its /v1")
    .option('--price <in,out>', 'dollars for a million tokens', price)
    .option('--subscription', "use the CLI's own login, which cannot be metered")
    .optionsGroup('Limits:')
    .option('--workers <n>', 'tasks at a time (default: 1)', wholeNumber(1, 32))
    .option('--iterations <n>', 'sessions of the agent in this run (default: 50)', wholeNumber(1, 1000))
    .option('--timeout <time>', 'for one session or check (default: 30m)')
    .option('--max-usd <dollars>', 'for the run (default: 25)', dollars)
    .option('--max-time <time>', 'for the run (default: 12h)', time)
    .option('--allow-host <host>', 'a host that the sandbox may reach', repeated)
    .option('--readable <folder>', 'a folder that the sandbox may read', repeated)
    .option('--unconfined', 'go ahead even where this machine has no sandbox')
    .action(async (backlog: string | undefined, options) => (await import('./work.ts')).work(backlog, options));
}
