// Who is signed in, and what waits for them.
import { createContext, use } from 'react';
import type { Role } from '../../domain/people.ts';
import type { Summary } from '../../domain/views.ts';

export const NO_SUMMARY: Summary = {
  person: { name: '', roles: [] },
  approvals: 0,
  decisions: 0,
  halts: [],
  problems: [],
};
export const SummaryContext = createContext(NO_SUMMARY);
export const useSummary = () => use(SummaryContext);

/** Only for what to offer. The API decides. */
export const useRole = (role: Role): boolean => useSummary().person.roles.includes(role);
