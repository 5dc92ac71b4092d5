import type { Attempt, Target, VersionAnswer } from '../../activities/targets/target.ts';
import { type EnvironmentConfig, imageFor } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { short } from '../../domain/text.ts';
import { type Conduct, isDue } from '../scenario.ts';
import type { SharedRepository } from './shared-repository.ts';
import type { SimulatedWorld } from './world.ts';

const DONE: Attempt = { ok: true, timedOut: false, says: 'exited with 0' };
const FAILED: Attempt = { ok: false, timedOut: false, says: 'exited with 1' };
const TIMED_OUT: Attempt = { ok: false, timedOut: true, says: 'timed out' };

/** One environment. What it does on its own takes a number of looks, never a length of time. */
export class SimulatedEnvironment implements Target {
  readonly name: string;
  canaryWeight = 0;
  /** Where its manifest is, if not with the code. */
  shared?: SharedRepository;
  private looks = 0;
  private deploys = 0;
  private isOut = false;
  private arriving?: { sha: string; afterLooks: number };

  constructor(
    private readonly world: SimulatedWorld,
    readonly config: EnvironmentConfig,
    readonly conduct: Conduct,
    public running: string | undefined,
  ) {
    this.name = config.name;
  }

  async version(_: string, context: ActionContext): Promise<VersionAnswer> {
    const { world, conduct, name: environment } = this;
    if (this.deploys > 0) await world.reach('rollout', environment, context);
    if (this.arriving && this.arriving.afterLooks-- === 0) this.running = this.arriving.sha;
    const isDown = isDue(conduct.down, this.looks++) || this.isOut;
    this.isOut = false;
    if (isDown || (conduct.deploy === 'crashes' && this.running === world.candidate))
      return { down: 'connection refused' };
    world.note({ what: 'look', environment }, context);
    const sha = this.running;
    if (!sha) return { printed: '' };
    return { printed: { sha, short: short(sha), image: imageFor(this.config.image ?? '', sha) }[conduct.prints] };
  }

  async deploy(sha: string, context: ActionContext): Promise<Attempt> {
    const { world, name: environment } = this;
    const mode = sha === world.candidate ? this.conduct.deploy : 'works';
    world.note({ what: 'deploy', environment, sha, over: this.running }, context);
    world.print('deploy', context);
    this.isOut = this.deploys++ === 0 && mode === 'meets-outage';
    if (this.isOut || mode === 'fails') return FAILED;
    if (mode === 'slow') this.arriving = { sha, afterLooks: 2 };
    else if (mode !== 'ignored' && mode !== 'lands-late') this.running = sha;
    await world.reach('deploy', environment, context);
    return mode === 'lands-late' ? TIMED_OUT : mode === 'half-done' ? FAILED : DONE;
  }

  async rollback(sha: string, context: ActionContext): Promise<Attempt> {
    const { world, conduct, name: environment } = this;
    await world.reach('rollback', environment, context);
    world.note({ what: 'rollback', environment, sha }, context);
    this.arriving = conduct.deploy === 'lands-late' ? { sha: world.candidate, afterLooks: 1 } : undefined;
    if (conduct.rollback === 'works') this.running = sha;
    return conduct.rollback === 'fails' ? FAILED : DONE;
  }

  async shift(sha: string, weight: number, context: ActionContext): Promise<Attempt> {
    if (this.conduct.canary?.shift === (weight > 0 ? 'fails' : 'sticks')) return FAILED;
    if (weight > 0) this.world.note({ what: 'canary', environment: this.name, sha }, context);
    this.canaryWeight = weight;
    return DONE;
  }

  async alter(_: string, context: ActionContext): Promise<Attempt> {
    this.world.note({ what: 'alter', environment: this.name }, context);
    return DONE;
  }
}
