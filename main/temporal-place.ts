// Where Temporal is, and how to be let in. The agent is told through its environment, and is told nothing else.
import { readFileSync } from 'node:fs';
import { InputError, messageOf } from '../domain/errors.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';

export function pem(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new InputError(`Temporal's certificate cannot be read (${messageOf(error)}). Check the path.`);
  }
}

/** The names that Temporal's own tools read. */
export function variablesOf({ address, namespace, queue, apiKey, tls }: TemporalPlace): Record<string, string> {
  const all = {
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: namespace,
    TEMPORAL_API_KEY: apiKey,
    TEMPORAL_TLS: String(tls !== undefined),
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: tls?.ca,
    TEMPORAL_TLS_CLIENT_CERT_DATA: tls?.cert,
    TEMPORAL_TLS_CLIENT_KEY_DATA: tls?.key,
    BELAY_QUEUE: queue,
  };
  return Object.fromEntries(Object.entries(all).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}

export function placeFromVariables(): TemporalPlace {
  const {
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: namespace = 'default',
    TEMPORAL_API_KEY: apiKey,
    TEMPORAL_TLS,
    BELAY_QUEUE: queue = 'main',
  } = process.env;
  if (!address) throw new InputError('TEMPORAL_ADDRESS is not set. Set it to the address in belay.yaml.');
  const [ca, cert, key] = ['SERVER_CA_CERT', 'CLIENT_CERT', 'CLIENT_KEY'].map(
    (name) => process.env[`TEMPORAL_TLS_${name}_DATA`],
  );
  const isSecure = TEMPORAL_TLS ? TEMPORAL_TLS === 'true' : apiKey || ca || cert;
  return { address, namespace, queue, apiKey, tls: isSecure ? { ca, cert, key } : undefined };
}
