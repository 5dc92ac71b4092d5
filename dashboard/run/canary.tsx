import { useMemo } from 'react';
import type { Counts } from '../../domain/canary.ts';
import type { CanaryPoint, CanaryView } from '../../domain/run-detail.ts';
import { Panel } from '../parts/layout.tsx';
import { Badge, number, percent, type Tone } from '../parts/text.tsx';
import { type Chart, Plot } from './plot.tsx';

const TONES: Record<string, Tone> = { watching: 'moving', promote: 'good', inconclusive: 'waiting' };
/** Odds are drawn as powers of ten, as far as this from even. */
const MOST_POWER = 6;

const rateOf = ({ bad, total }: Counts) => (total > 0 ? bad / total : null);
const powerOf = (odds: number) => Math.max(-MOST_POWER, Math.min(MOST_POWER, Math.log10(odds)));
const brief = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 2 });
const odds = (power: number) => (power >= 0 ? `${brief.format(10 ** power)}:1` : `1:${brief.format(10 ** -power)}`);

const CHARTS: Chart<CanaryPoint>[] = [
  {
    title: 'Error rate',
    height: 130,
    show: percent,
    range: (_, most) => [0, Math.max(most * 1.1, 0.01)],
    lines: [
      { label: 'stable', colour: 'muted', of: ({ stable }) => rateOf(stable) },
      { label: 'canary', colour: 'accent', of: ({ canary }) => rateOf(canary) },
    ],
  },
  {
    title: 'Odds that it is bad',
    height: 130,
    show: odds,
    range: (least, most) => [Math.floor(least - 0.2), Math.ceil(most + 0.2)],
    steps: [1, 2, 3, 6],
    lines: [
      { label: 'roll back above', colour: 'bad', isBound: true, of: ({ odds }) => powerOf(odds.toRollBack) },
      { label: 'may promote below', colour: 'good', isBound: true, of: ({ odds }) => powerOf(odds.toPromote) },
      { label: 'evidence', colour: 'text', of: ({ odds }) => powerOf(odds.against) },
    ],
  },
  {
    title: 'Traffic',
    height: 90,
    show: percent,
    range: (_, most) => [0, most * 1.15],
    lines: [{ label: 'weight', colour: 'accent', isStepped: true, of: ({ weight }) => weight / 100 }],
  },
];

export default function Canary({ action, environment, result = 'watching', points }: CanaryView) {
  const seconds = useMemo(() => points.map((point) => point.seconds), [points]);
  const totals = (['canary', 'stable'] as const).map((track) => {
    const sum = (key: keyof Counts) => number(points.reduce((sum, point) => sum + point[track][key], 0));
    return `${sum('bad')} of ${sum('total')} ${track} requests failed`;
  });
  return (
    <Panel title={`Canary in ${environment}`} aside={<Badge tone={TONES[result] ?? 'bad'}>{result}</Badge>}>
      <div className="plots">
        <p className="muted">{totals.join('; ')}.</p>
        {CHARTS.map((chart) => (
          <Plot key={chart.title} chart={chart} group={action} seconds={seconds} points={points} />
        ))}
      </div>
    </Panel>
  );
}
