import { store } from './store.ts';

const KEY = 'belay-key';

/** The page's half of a session. The other half is a cookie that it cannot read. */
const key = store(localStorage.getItem(KEY));
export const useKey = key.useValue;
addEventListener('storage', () => key.set(localStorage.getItem(KEY)));

function keep(value: string | null): void {
  if (value) localStorage.setItem(KEY, value);
  else localStorage.removeItem(KEY);
  key.set(value);
}

export class Unreachable extends Error {}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const sent = key.get();
  const headers = { [KEY]: sent ?? '', 'content-type': 'application/json' };
  const response = await fetch(`/api${path}`, { ...init, headers }).catch(() => undefined);
  if (response?.ok) return response;
  if (response?.status === 401 && path !== '/session' && sent === key.get()) keep(null);
  const { error } = (await response?.json().catch(() => undefined)) ?? {};
  throw error ? new Error(error) : new Unreachable('Belay does not answer.');
}

/** These marks reorder the text around them, so a title could be made to read as something else. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;
const read = async <T>(response: Response): Promise<T> =>
  JSON.parse((await response.text()).replace(REORDERING, '\ufffd'));

export const get = async <T>(path: string, signal?: AbortSignal): Promise<T> => read(await request(path, { signal }));

export const post = async <T>(path: string, body: unknown = {}): Promise<T> =>
  read(await request(path, { method: 'POST', body: JSON.stringify(body) }));

/** Leaves out what is empty. */
export const query = (values: Record<string, string | number | null | undefined>): string =>
  `?${new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])))}`;

export async function signIn(proof: { code: string } | { token: string }): Promise<void> {
  keep((await post<{ key: string }>('/session', proof)).key);
}

export async function signOut(): Promise<void> {
  await post('/session/end');
  keep(null);
}
