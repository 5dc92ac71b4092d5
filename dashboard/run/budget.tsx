import type { Spend } from '../../domain/run.ts';
import { formatDuration } from '../../domain/text.ts';
import { Facts, Panel } from '../parts/layout.tsx';
import { number } from '../parts/text.tsx';

const MEASURES: [keyof Spend, string, (amount: number) => string][] = [
  ['actions', 'actions', number],
  ['time', 'time', formatDuration],
  ['tokens', 'tokens', number],
  ['usd', 'cost', (usd) => `$${usd.toFixed(2)}`],
];

export const Budget = ({ spent, limits }: { spent: Spend; limits?: Spend }) => (
  <Panel title="Budget">
    <Facts
      rows={MEASURES.map(([measure, label, show]) => [
        label,
        <span key={measure} className="gauge">
          {show(spent[measure])} {limits && <span className="muted">of {show(limits[measure])}</span>}
          {limits && <progress aria-label={label} value={spent[measure]} max={limits[measure] || 1} />}
        </span>,
      ])}
    />
  </Panel>
);
