import { lazy, Suspense } from 'react';
import type { RunDetail } from '../../domain/run-detail.ts';
import { Triage } from './triage.tsx';

// Most runs have no canary, so the plotting library is loaded only for those that do.
const Canary = lazy(() => import('./canary.tsx'));

export const Measurements = ({ run: { canaries, triages } }: { run: RunDetail }) => (
  <>
    <Suspense>
      {canaries.map((canary) => (
        <Canary key={canary.action} {...canary} />
      ))}
    </Suspense>
    {triages.map((triage) => (
      <Triage key={triage.action} {...triage} />
    ))}
  </>
);
