import { useSyncExternalStore } from 'react';

/** A value that lives outside React, and redraws whatever uses it. */
export function store<T>(value: T) {
  const listeners = new Set<() => void>();
  const get = () => value;
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return {
    get,
    useValue: () => useSyncExternalStore(subscribe, get),
    set(next: T) {
      value = next;
      for (const listener of listeners) listener();
    },
  };
}
