import { InputError } from './errors.ts';

export const ROLES = ['view', 'approve', 'operate'] as const;
export type Role = (typeof ROLES)[number];

export interface Person {
  name: string;
  roles: readonly Role[];
  slack?: string;
  forge?: string;
  email?: string;
  team?: string;
  /** Holds the folder's own token, and so may issue tokens to others. */
  isOwner?: boolean;
}

export class NotEntitled extends InputError {}

/** Any role includes `view`, and with it halting. */
export function requireRole({ name, roles }: Person, role: Role): void {
  if (role === 'view' || roles.includes(role)) return;
  throw new NotEntitled(`${name} does not have the ${role} role. The owner can add it under \`people\` in belay.yaml.`);
}
