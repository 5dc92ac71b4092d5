/** Something a person wrote or typed is wrong. The message names the place and the remedy. */
export class InputError extends Error {
  override name = 'InputError';
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
