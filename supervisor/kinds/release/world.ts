import type { Ci, SmokeTests } from '../../../activities/checks/checks.ts';
import type { Endpoints } from '../../../activities/checks/endpoints.ts';
import type { Forge } from '../../../activities/forges/forge.ts';
import type { Revert } from '../../../activities/git/revert.ts';
import type { Source } from '../../../activities/git/source.ts';
import type { Manifest } from '../../../activities/manifest/manifest.ts';
import type { Metrics } from '../../../activities/metrics/metrics.ts';
import type { Models } from '../../../activities/models/model.ts';
import type { Target } from '../../../activities/targets/target.ts';
import type { EnvironmentConfig } from '../../../domain/config.ts';

export interface Site {
  config: EnvironmentConfig;
  target: Target;
  manifest?: Manifest;
  smoke?: SmokeTests;
  endpoints?: Endpoints;
  /** For a canary of that commit. */
  metrics?(sha: string): Metrics;
}

/** Everything outside that one service's releases touch: real in `main/`, simulated in `evals/`. */
export interface World {
  source: Source;
  forge?: Forge;
  pushRevert?(revert: Revert, signal: AbortSignal): Promise<boolean>;
  ci: Ci;
  /** What a canary bakes by, if not real time. */
  clock?: { now(): number; pause(ms: number, signal: AbortSignal): Promise<void> };
  sites: Site[];
  models?: Models;
  /** What an earlier action's commands printed. */
  logOf?(action: string): Promise<string>;
  redact(text: string): string;
}
