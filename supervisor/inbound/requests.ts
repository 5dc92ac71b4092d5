// What every route of the API has in common.
import type { Context } from 'hono';
import { z } from 'zod';
import { InputError } from '../../domain/errors.ts';
import { type Person, type Role, requireRole } from '../../domain/people.ts';

export type SignedIn = { Variables: { person: Person; isStillSignedIn(): boolean } };

export const word = z.string().min(1).max(500);
export const whole = z.coerce.number().int().nonnegative();

export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new InputError(`The request's ${issue?.path.join('.') || 'body'} is not valid: ${issue?.message}.`);
}

export const body = async <T>(c: Context, schema: z.ZodType<T>): Promise<T> =>
  parse(schema, await c.req.json().catch(() => undefined));

export const hasFlag = (c: Context, name: string): boolean => c.req.query(name) !== undefined;

export function acting(c: Context<SignedIn>, role: Role): Person {
  requireRole(c.var.person, role);
  return c.var.person;
}
