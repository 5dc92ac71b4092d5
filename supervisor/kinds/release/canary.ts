import { Intervals } from '../../../activities/metrics/intervals.ts';
import type { Metrics } from '../../../activities/metrics/metrics.ts';
import type { CanaryConfig } from '../../../domain/config.ts';
import type { ActionContext } from '../../../domain/context.ts';
import { messageOf } from '../../../domain/errors.ts';
import type { Finding } from '../../../domain/run.ts';
import type { CanaryPoint } from '../../../domain/run-detail.ts';
import { formatDuration, short } from '../../../domain/text.ts';
import { pause, within } from '../../../domain/waiting.ts';
import { NOTHING } from '../../../policies/canary/beta-binomial.ts';
import { Judge, type Judgement } from '../../../policies/canary/judge.ts';
import { weightFor } from '../../../policies/canary/ramp.ts';
import { SHUTDOWN } from '../../gate/flights.ts';
import { inEnvironment } from './define.ts';
import { unlessAsInspected } from './deploy.ts';
import type { Details, Facts } from './facts.ts';

const LAST_WORD_MS = 30_000;
/** Without data for this many looks, the canary goes back to its smallest step. */
const BLIND_LOOKS = 3;

/** What went wrong, if anything. */
async function shiftTo(
  weight: number,
  environment: string,
  facts: Facts,
  context: ActionContext,
): Promise<string | undefined> {
  const attempt = await facts.site(environment).target.shift?.(facts.run.sha, weight, context);
  return attempt?.ok ? undefined : `the shift to ${weight}% ${attempt?.says ?? 'is not configured'}`;
}

async function rampAndWatch(
  environment: string,
  facts: Facts,
  context: ActionContext,
): Promise<Judgement & { detail: Details['canary'] }> {
  const site = facts.site(environment);
  const config = site.config.canary as CanaryConfig;
  const metrics = site.metrics?.(facts.run.sha) as Metrics;
  const names = ['errors', ...(config.prometheus?.latency ? ['latency'] : []), ...Object.keys(config.custom)];
  const judge = new Judge(config, names);
  const intervals = new Intervals(names, config.latency.slowerThan);
  const concluded = (judgement: Judgement) => ({
    ...judgement,
    detail: { failed: judge.evidence.get('errors')?.whole.canary.bad ?? 0 },
  });

  const clock = facts.world.clock ?? { now: () => performance.now(), pause };
  const deadline = clock.now() + config.deadline;
  intervals.skip((await metrics.read(context)).samples);
  let [weight, blind, readAt] = [0, 0, clock.now()];
  for (;;) {
    const wanted = blind >= BLIND_LOOKS ? (config.steps[0] as number) : weightFor(config.steps, judge);
    const trouble = wanted === weight ? undefined : await shiftTo(wanted, environment, facts, context);
    if (trouble) return concluded({ verdict: 'rollback', why: trouble });
    weight = wanted;

    await clock.pause(config.every, context.signal);
    const { samples, problem, asked } = await metrics.read(context);
    blind = samples.some(({ track }) => track === 'canary') ? 0 : blind + 1;
    const interval = intervals.add(samples, (clock.now() - readAt) / 1000);
    readAt = clock.now();
    if (interval) {
      judge.add(interval);
      const { stable = NOTHING, canary = NOTHING } = interval.metrics.errors ?? {};
      const point: CanaryPoint = { seconds: judge.seconds, weight, stable, canary, odds: judge.odds };
      // Noted one by one, so that people see it live and a halt loses none. A plot is no reason to stop judging.
      context.remember(JSON.stringify(point)).catch(() => {});
      context.log(`${formatDuration(judge.seconds * 1000)} at ${weight}%: ${JSON.stringify(interval.metrics)}\n`);
    }
    // What cannot be seen now is not promoted on what was seen earlier.
    if (judge.verdict === 'rollback' || (judge.verdict === 'promote' && interval && blind === 0))
      return concluded(judge.explain());
    if (clock.now() < deadline) continue;
    const noData = blind > 0 ? `; there is no data from ${asked}${problem ? ` (${problem})` : ''}` : '';
    return concluded({ verdict: 'inconclusive', why: `${judge.explain().why}${noData}` });
  }
}

/** One action ramps and watches, and takes the canary's traffic away again whatever it finds. It needs no agent for that. */
export const canary = inEnvironment({
  step: 'canary',
  effect: 'change',
  title: (environment, sha) => `try ${sha} as a canary in ${environment}`,

  async perform(environment, facts, context): Promise<Finding> {
    const moved = await unlessAsInspected(environment, facts, context);
    if (moved) return moved;
    if (!facts.detail('inspect', environment)?.running) {
      return {
        ok: true,
        result: 'inconclusive',
        summary: `nothing runs in ${environment} for a canary to be compared with`,
      };
    }
    const { verdict, why, detail } = await rampAndWatch(environment, facts, context).catch(async (error) => {
      // A halt, or an error, leaves a withdrawal owed. A shutdown leaves no one to pay it.
      const withdraw = (signal: AbortSignal) => shiftTo(0, environment, facts, { ...context, signal });
      if (context.signal.reason === SHUTDOWN)
        await within(LAST_WORD_MS, new AbortController().signal, withdraw).catch(messageOf);
      throw error;
    });
    const stuck = await shiftTo(0, environment, facts, context);
    const headline = { promote: 'passed', rollback: 'failed and was withdrawn', inconclusive: 'is inconclusive' }[
      verdict
    ];
    const summary = `the canary of ${short(facts.run.sha)} in ${environment} ${stuck ? `could not be withdrawn: ${stuck}` : headline}: ${why}`;
    return { ok: !stuck && verdict !== 'rollback', result: stuck ? 'stuck' : verdict, summary, detail };
  },

  /** It has been running unwatched, so it goes first, and is tried afresh. */
  async recover(environment, facts, context) {
    const stuck = await shiftTo(0, environment, facts, context);
    return {
      ok: false,
      result: stuck ? 'stuck' : 'interrupted',
      summary: stuck ?? 'the canary was withdrawn, because Belay restarted',
    };
  },
});

export const withdraw = inEnvironment({
  effect: 'change',
  title: (environment) => `withdraw the canary in ${environment}`,
  async perform(environment, facts, context) {
    const stuck = await shiftTo(0, environment, facts, context);
    const summary = stuck
      ? `the canary in ${environment} may still have traffic: ${stuck}`
      : `the canary in ${environment} was withdrawn`;
    return { ok: !stuck, result: stuck ? 'failed' : 'withdrawn', summary };
  },
  recover: async () => 'redo',
});
