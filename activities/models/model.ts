import type { ModelRole } from '../../domain/config-models.ts';

/** Plain JSON, as is the reply, so that a process without the key can have it asked. */
export interface ModelRequest {
  role: ModelRole;
  system: string;
  prompt: string;
  /** The JSON Schema of the answer. */
  schema: object;
  maxOutputTokens: number;
}

export interface ModelReply {
  /** Unchecked. Absent if there was none. */
  answer?: unknown;
  problem?: string;
  /** Absent if the server did not say. */
  usage?: { input: number; output: number };
}

/** One service's models. Asking throws only when the signal fires. */
export interface Models {
  ask(request: ModelRequest, signal: AbortSignal): Promise<ModelReply>;
}
