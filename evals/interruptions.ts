// What a scenario makes happen in the middle of a run.
import { once } from 'node:events';
import { release } from '../supervisor/inbound/releases.ts';
import { environmentAt } from './pipeline.ts';
import type { Interruption } from './scenario.ts';
import type { Simulation } from './simulation.ts';

export interface Stagehands {
  pollBranch(): Promise<void>;
  restart(): Promise<void>;
}

const BY = 'a simulated person';
const NOWHERE_IN_PARTICULAR: Interruption['during'][] = ['ci', 'approval', 'the-end'];
const CUT_THE_COMMAND_OFF: Interruption['happens'][] = ['halt', 'halt-and-restore', 'restart', 'time-runs-out'];

/** Returns what to call at each moment of the run. Each interruption happens once. */
export function interruptions(simulation: Simulation, hands: Stagehands, onError: (error: unknown) => void) {
  const { world, service } = simulation;
  const pending = new Set(world.scenario.meanwhile);

  async function happen({ happens, in: place }: Interruption): Promise<unknown> {
    const { supervisor } = simulation;
    const replaceWith = (sha: string) => {
      const name = environmentAt(place, service.environments)?.name;
      for (const environment of world.environments) if (environment.name === name) environment.running = sha;
    };
    const halt = (restore: boolean) => supervisor.halts.halt({ scope: { all: true }, by: BY, restore });
    const effects: Record<Interruption['happens'], () => unknown> = {
      halt: () => halt(false),
      'halt-and-restore': () => halt(true),
      restart: hands.restart,
      hotfix: () => replaceWith(world.hotfix),
      'old-version-returns': () => replaceWith(world.live),
      'new-merge': () => world.push({ title: 'Reword the footer' }) && hands.pollBranch(),
      'announced-again': () => hands.pollBranch().then(() => release(supervisor, { ref: world.candidate }, BY)),
      'actions-run-out': () => Object.assign(service.budget.run, { actions: 1 }),
      'day-runs-out': () => Object.assign(service.budget.day, { actions: 1 }),
      'time-runs-out': () => world.clock.pause(service.budget.run.time + 1),
    };
    return effects[happens]();
  }

  return async (moment: Interruption['during'], environment?: string, command?: AbortSignal): Promise<void> => {
    for (const each of pending) {
      const isHere =
        NOWHERE_IN_PARTICULAR.includes(moment) || environmentAt(each.in, service.environments)?.name === environment;
      if (each.during !== moment || !isHere) continue;
      pending.delete(each);
      if (!command || !CUT_THE_COMMAND_OFF.includes(each.happens)) {
        await happen(each);
        continue;
      }
      // These wait for the command to end, so the command cannot wait for them.
      happen(each).catch(onError);
      // A look at a rollout answers at once. It is Belay's own wait between looks that must be cut short.
      if (moment === 'rollout') continue;
      if (!command.aborted) await once(command, 'abort');
      command.throwIfAborted();
    }
  };
}
