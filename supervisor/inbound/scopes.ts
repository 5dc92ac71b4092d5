import { isCalled } from '../../domain/standing.ts';
import type { Scope } from '../../domain/state.ts';
import type { Supervisor } from '../supervisor.ts';
import { runNamed } from './releases.ts';

/** Throws unless there is such a service, run or merge. */
export async function existingScope(supervisor: Supervisor, scope: Scope): Promise<Scope> {
  if ('service' in scope) return { service: supervisor.climberNamed(scope.service) };
  if ('run' in scope && !supervisor.ledger.get('merge', scope.run)) await runNamed(supervisor, scope.run);
  return scope;
}

/** What one word stands for, where there are no flags to say. */
export async function scopeNamed(supervisor: Supervisor, word: string): Promise<Scope | undefined> {
  if (/^-*all$/i.test(word)) return { all: true };
  const service = supervisor.climbers.find((name) => isCalled(name, word));
  return service ? { service } : existingScope(supervisor, { run: word }).catch(() => undefined);
}
