import type { CodingConfig, ServiceConfig } from '../../domain/config.ts';
import type { Event } from '../../domain/events.ts';
import { remembered } from '../../domain/serial.ts';
import { creditOf, LEVEL_AT, type Rung, type ShapePart, standingOf } from '../../domain/standing.ts';
import type { State } from '../../domain/state.ts';
import { count, some } from '../../domain/text.ts';
import type { Trust } from '../../domain/trust-views.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Supervisor } from '../supervisor.ts';
import { type Report, Sweep } from '../sweeps/sweep.ts';

const MOVES_A_RUNG = /^(run\.(closing|ended)|service\.evaluated|trust\.(lost|shaped)|drill\.held|review\.marked)$/;

/** The gate works the level out afresh at each action. This records each move, and tells people of it. */
export function sweepMoves(supervisor: Supervisor, report: Report): Sweep {
  const { ledger } = supervisor;
  const sweep = new Sweep('the ladder', 60_000, () => ledger.write((draft) => recordMoves(supervisor, draft)), report);
  ledger.on('written', (entries) => entries.some(({ event }) => MOVES_A_RUNG.test(event.type)) && sweep.kick());
  return sweep;
}

export function recordMoves({ climbers, terms }: Supervisor, draft: Draft): void {
  const alike = new Map<string, string[]>();
  for (const service of climbers) {
    const from = standingOf(draft, service).rung;
    const trust = terms.trust(service, draft);
    const to = trust.rung;
    if (to === from) continue;
    const why = to > from ? meritsOf(trust, service) : trust.lacks.join(', and ');
    draft.add({ type: 'trust.moved', service, from, to, why });
    const move = `${to > from ? 'promoted' : 'demoted'} from ${nameOf(from)} to ${nameOf(to)}: ${why}.`;
    remembered(alike, move, (): string[] => []).push(service);
  }
  for (const [move, services] of alike) {
    const isOne = services.length === 1;
    const text = `${some(services, 10)} ${isOne ? 'is' : 'are'} ${move}`;
    const service = isOne ? services[0] : undefined;
    draft.add({ type: 'message.queued', notice: { topic: 'trust', page: false, text, service } });
  }
}

const nameOf = (rung: Rung): string => `${LEVEL_AT[rung]} (rung ${rung})`;

const meritsOf = ({ record, agreed }: Trust, service: string): string =>
  `the evals passed, and the record is ${count(record, creditOf(service))}${agreed > 0 ? ` and ${agreed} observed` : ''}`;

/** Nothing, unless that part is new or has changed. */
export const shaped = (state: State, service: string, part: ShapePart, value: string): Event[] =>
  standingOf(state, service).shape[part] === value ? [] : [{ type: 'trust.shaped', service, part, value }];

export const modelsOfCoding = ({ agent, models }: CodingConfig): string =>
  [
    agent,
    ...Object.entries(models)
      .map(([role, { model }]) => `${role} ${model}`)
      .sort(),
  ].join(', ');

export function shapeInConfig(state: State, { name, models = {}, environments }: ServiceConfig): Event[] {
  const named = Object.entries(models).map(([role, model]) => `${role} ${model?.provider}/${model?.model}`);
  const kinds = new Set(environments.map(({ target }) => target.kind));
  return [
    ...shaped(state, name, 'model', named.sort().join(', ')),
    ...shaped(state, name, 'target kind', [...kinds].sort().join(', ')),
    ...(environments.some(({ manifest }) => manifest) ? [] : shaped(state, name, 'manifest format', '')),
  ];
}
