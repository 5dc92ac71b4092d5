import type { Counts } from '../../domain/canary.ts';
import { type Belief, beliefFrom, logChance, NOTHING, sum, updated } from './beta-binomial.ts';

export type Expectation = Belief & { weight: number };

const CALM_PRIOR: Counts = { total: 30, bad: 0.3 };
const INCIDENT_PRIOR: Counts = { total: 4, bad: 0.4 };
const CALM_MEMORY_S = 900;
const INCIDENT_MEMORY_S = 5;
const INCIDENT_EVERY_S = 600;
const INCIDENT_LASTS_S = 60;
/** How far a rate wanders from one interval to the next, as a share of itself. */
const DRIFT = 0.25;
/** The chance that trouble on the stable side is its own, and spares the canary. */
const STABLE_ONLY = 0.02;

const drifting = ({ mean, variance }: Belief): Belief => ({ mean, variance: variance + (DRIFT * mean) ** 2 });

/** What a healthy canary should show right now, learnt from the stable version alone. An incident raises it at once. */
export class Baseline {
  private calm = NOTHING;
  private lately = NOTHING;
  private inIncident = 0.05;

  expect(stable: Counts, seconds: number): Expectation[] {
    const calm = drifting(beliefFrom(sum(CALM_PRIOR, this.calm)));
    const ongoing = drifting(beliefFrom(sum(INCIDENT_PRIOR, this.lately)));
    const lasting = this.inIncident * Math.exp(-seconds / INCIDENT_LASTS_S);
    const starting = -Math.expm1(-seconds / INCIDENT_EVERY_S) * (1 - lasting);
    const candidates: Expectation[] = [
      { ...calm, weight: 1 - lasting - starting },
      { ...ongoing, weight: lasting },
      { ...beliefFrom(INCIDENT_PRIOR), weight: starting },
    ];
    const fits = candidates.map((candidate) => Math.log(candidate.weight) + logChance(stable, candidate));
    const best = Math.max(...fits);
    const weights = fits.map((fit) => Math.exp(fit - best));
    const whole = weights.reduce((a, b) => a + b);
    const [ifCalm, ifOngoing, ifNew] = candidates.map((each, index) => ({
      ...updated(each, stable),
      weight: (weights[index] as number) / whole,
    })) as [Expectation, Expectation, Expectation];

    this.inIncident = 1 - ifCalm.weight;
    this.calm = sum(this.calm, stable, Math.exp(-seconds / CALM_MEMORY_S), ifCalm.weight);
    this.lately = sum(this.lately, stable, ifOngoing.weight * Math.exp(-seconds / INCIDENT_MEMORY_S), this.inIncident);

    // If it is far better now, then what was taken for calm was an incident already.
    const now = ifOngoing.weight > ifNew.weight ? ifOngoing : ifNew;
    if (this.inIncident > 0.9 && now.mean < calm.mean / 2) {
      [this.calm, this.inIncident] = [this.lately, 0.05];
      return [{ ...now, weight: 1 }];
    }

    const incident = {
      ...now,
      weight: this.inIncident * (1 - STABLE_ONLY),
    };
    return [{ ...(this.inIncident > 0.5 ? calm : ifCalm), weight: 1 - incident.weight }, incident];
  }
}
