import { store } from './store.ts';

function current(): string[] {
  try {
    return location.hash.split('/').slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

const route = store(current());
addEventListener('hashchange', () => route.set(current()));

/** The page, and what it is about. */
export const useRoute = route.useValue;

export const to = (...parts: string[]): string => `#/${parts.map(encodeURIComponent).join('/')}`;
