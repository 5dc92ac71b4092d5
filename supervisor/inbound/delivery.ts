import { answersOf } from '../../domain/standing.ts';
import { DAY_MS } from '../../domain/text.ts';
import type { DeliveryView } from '../../domain/views.ts';
import { deliveryOf, deploymentsIn } from '../../policies/delivery.ts';
import { byTeam } from '../../policies/review.ts';
import type { Supervisor } from '../supervisor.ts';

/** About 10,000 deployments. With more, the period is shortened, so that the time taken stays bounded. */
const MOST_MILESTONES = 20_000;

export async function delivery({ config, ledger }: Supervisor, days: number): Promise<DeliveryView> {
  const places = [...config.services.values()].flatMap(({ name: service, environments }) =>
    environments.flatMap(({ name, production }) => (production ? { service, name } : [])),
  );
  const production = new Set(places.map(({ service, name }) => `${service}/${name}`));
  const now = ledger.now();
  const asked = now - days * DAY_MS;
  const names = [...new Set(places.map(({ name }) => name))];
  const milestones = await ledger.history.milestones(names, asked, MOST_MILESTONES);
  const isCut = milestones.length >= MOST_MILESTONES;
  // Days before Belay's first start are not days without a deployment.
  const from = Math.min(now, Math.max(asked, (isCut ? milestones[0]?.at : await ledger.history.began()) ?? now));
  const deployments = deploymentsIn(
    milestones.filter(({ service, environment }) => production.has(`${service}/${environment}`)),
    (run) => !!ledger.get('run', run),
  );
  return { ...deliveryOf(deployments, from, now), isCut, teams: byTeam(answersOf(ledger)) };
}
