// The four delivery figures, from what production went through.
import { remembered } from '../domain/serial.ts';
import { DAY_MS } from '../domain/text.ts';
import type { DeliveryFigures, DeliveryView } from '../domain/views.ts';

export interface Milestone {
  at: number;
  service: string;
  environment: string;
  /** As the `environment.*` events name it. */
  type: string;
  sha: string | null;
  run: string | null;
  /** When the oldest change that was not yet released had been merged. */
  merged: number | null;
}

export interface Deployment {
  service: string;
  at: number;
  leadMs?: number;
  hasFailed: boolean;
  /** From the deploy until a verified version ran again. */
  restoreMs?: number;
}

type Tracked = Deployment & Pick<Milestone, 'sha' | 'run'> & { isSettled?: boolean; isVoid?: boolean };

/** `milestones` are production's, oldest first. A deploy whose run is still open has no outcome yet. */
export function deploymentsIn(milestones: Milestone[], isOpen: (run: string) => boolean): Deployment[] {
  const all: Tracked[] = [];
  /** By place: the last deployment that was verified, and those since. */
  const places = new Map<string, { live?: Tracked; since: Tracked[] }>();
  for (const { at, service, environment, type, sha, run, merged } of milestones) {
    const key = `${service}/${environment}`;
    const { live, since } = remembered(places, key, () => ({ since: [] }));
    const last = since.at(-1);
    if (type === 'untouched') {
      if (last?.run === run) Object.assign(since.pop() as Tracked, { isVoid: true });
      continue;
    }
    // An observed pipeline's deploy is first heard of when it is verified. A repeat of what is live delivers nothing.
    const isNew = last ? last.sha !== sha : live?.sha !== sha;
    if (isNew && (type === 'deploying' || type === 'verified')) {
      since.push({ service, at, sha, run, hasFailed: false });
      all.push(since.at(-1) as Tracked);
    } else if (last && type === 'deploying') last.run = run;
    if (type === 'deploying') continue;

    const survivor = since.findLast((each) => each.sha === sha) ?? (live?.sha === sha ? live : undefined);
    const isLiveUndone = type === 'restored' && live && live !== survivor;
    for (const each of [...(isLiveUndone ? [live] : []), ...since]) {
      each.isSettled = true;
      if (each !== survivor) Object.assign(each, { hasFailed: true, restoreMs: Math.max(0, at - each.at) });
      else if (merged !== null) each.leadMs = Math.max(0, at - merged);
    }
    places.set(key, { live: survivor, since: [] });
  }
  return all
    .filter(({ isVoid, isSettled, run }) => !isVoid && (isSettled || !isOpen(run ?? '')))
    .map(({ service, at, leadMs, restoreMs, hasFailed, isSettled }) => {
      return { service, at, leadMs, restoreMs, hasFailed: hasFailed || !isSettled };
    });
}

const median = (values: number[]): number | null => Float64Array.from(values).sort()[values.length >> 1] ?? null;

function figuresOf(deployments: Deployment[], days: number): DeliveryFigures {
  const failed = deployments.filter(({ hasFailed }) => hasFailed);
  return {
    deployments: deployments.length,
    failed: failed.length,
    unrestored: failed.filter(({ restoreMs }) => restoreMs === undefined).length,
    perDay: deployments.length / days,
    leadMs: median(deployments.flatMap(({ leadMs }) => leadMs ?? [])),
    failureRate: deployments.length > 0 ? failed.length / deployments.length : null,
    restoreMs: median(failed.flatMap(({ restoreMs }) => restoreMs ?? [])),
  };
}

export function deliveryOf(all: Deployment[], from: number, to: number): Omit<DeliveryView, 'teams' | 'isCut'> {
  const deployments = all.filter(({ at }) => at >= from && at <= to);
  // An hour's work says little about a day's.
  const span = Math.max(1, (to - from) / DAY_MS);
  const first = Math.floor(from / DAY_MS);
  const days = Array.from({ length: Math.floor(to / DAY_MS) - first + 1 }, (_, index) => {
    return { at: (first + index) * DAY_MS, deployments: 0, failed: 0 };
  });
  const byService = new Map<string, Deployment[]>();
  for (const deployment of deployments) {
    const day = days[Math.floor(deployment.at / DAY_MS) - first] as (typeof days)[number];
    day.deployments++;
    day.failed += Number(deployment.hasFailed);
    remembered(byService, deployment.service, (): Deployment[] => []).push(deployment);
  }
  const services = [...byService].map(([service, own]) => ({ service, ...figuresOf(own, span) }));
  services.sort((a, b) => b.failed - a.failed || b.deployments - a.deployments);
  return { from, ...figuresOf(deployments, span), days, services };
}
