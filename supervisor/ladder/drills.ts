import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Decoy } from '../../activities/process/decoy.ts';
import { InputError } from '../../domain/errors.ts';
import { DRILLS, type Drill, vigilOf } from '../../domain/standing.ts';
import { haltOver } from '../../domain/state.ts';
import { formatDuration } from '../../domain/text.ts';
import { runView } from '../../domain/views.ts';
import { within } from '../../domain/waiting.ts';
import { drillEvery } from '../../policies/trust.ts';
import type { Supervisor } from '../supervisor.ts';
import { type Report, Sweep } from '../sweeps/sweep.ts';

const START_MS = 30_000;
const RETRY_MS = 600_000;

/** Starts a real run, halts it as a person would, and checks that its processes died. */
export class Drills {
  readonly decoys = new Map<string, Decoy>();
  private underWay?: Promise<Drill>;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly openDecoy?: () => Promise<Decoy>,
  ) {}

  /** Whoever asks while one is under way joins it. One that never got as far as the halt throws, and proves nothing. */
  hold(by: string): Promise<Drill> {
    this.underWay ??= this.drill(by).finally(() => {
      this.underWay = undefined;
    });
    return this.underWay;
  }

  /** Drills go by themselves where afk depends on them, or where the owner has set a schedule. */
  async holdIfDue(): Promise<void> {
    const { config, ledger } = this.supervisor;
    const isWanted =
      config.trust.drill.every || [...config.services.values(), config.coding].some((each) => each?.autonomy === 'afk');
    const [last] = vigilOf(ledger).drills;
    const isDue = !last || ledger.now() - last.at >= drillEvery(config.trust);
    if (isWanted && isDue && !haltOver(ledger, DRILLS)) await this.hold('the schedule');
  }

  sweep(report: Report): Sweep {
    const every = Math.min(RETRY_MS, drillEvery(this.supervisor.config.trust));
    return new Sweep('the kill drill', every, () => this.holdIfDue(), report);
  }

  private async drill(by: string): Promise<Drill> {
    const { ledger, halts } = this.supervisor;
    if (haltOver(ledger, DRILLS) || !this.openDecoy)
      throw new InputError('Everything is halted, so no drill can start. Run `belay resume --all` first.');
    const run = `drill-${randomBytes(4).toString('hex')}`;
    const halt = () => halts.halt({ scope: { run }, by, reason: 'a kill drill' });
    const decoy = await this.openDecoy();
    this.decoys.set(run, decoy);
    try {
      const admission = {
        kind: 'drill',
        service: DRILLS,
        sha: '',
        title: 'Kill drill',
        trigger: 'person',
        by,
      } as const;
      await ledger.append({ type: 'run.admitted', run, ...admission });
      if (!(await this.happens(decoy.alive, START_MS))) {
        const stuck = await ledger.run(run);
        await halt();
        throw new Error(
          `The drill's command did not start (${stuck && runView(stuck).reason}). See \`belay show ${run}\`.`,
        );
      }
      return await this.record({ run, ...(await this.timed(halt, decoy)) });
    } finally {
      decoy.close();
      this.decoys.delete(run);
    }
  }

  private async timed(halt: () => ReturnType<Supervisor['halts']['halt']>, decoy: Decoy) {
    const limit = this.supervisor.config.trust.drill.within;
    const began = performance.now();
    const halting = halt();
    const isGone = await this.happens(Promise.all([halting, decoy.gone]), limit);
    const ms = Math.round(performance.now() - began);
    if (!isGone || ms > limit)
      return { ok: false, ms, problem: `its processes were not seen to be gone within ${formatDuration(limit)}` };
    return (await halting).recorded ? { ok: true, ms } : { ok: false, ms, problem: 'the halt could not be recorded' };
  }

  private async record(drill: Omit<Drill, 'at'>): Promise<Drill> {
    const { ledger } = this.supervisor;
    const text = `The kill drill ${drill.run} failed: ${drill.problem}. Every service is at hitl until \`belay drill\` passes.`;
    await ledger.write((draft) => {
      draft.add({ type: 'drill.held', ...drill });
      if (!drill.ok) draft.add({ type: 'message.queued', notice: { topic: 'drill', page: true, text } });
    });
    return vigilOf(ledger).drills[0] as Drill;
  }

  /** Throws if Belay stops first. */
  private async happens(event: Promise<unknown>, ms: number): Promise<boolean> {
    const { stopping } = this.supervisor;
    stopping.throwIfAborted();
    const isInTime = await within(ms, stopping, (signal) =>
      Promise.race([event.then(() => true), once(signal, 'abort').then(() => false)]),
    );
    stopping.throwIfAborted();
    return isInTime;
  }
}
