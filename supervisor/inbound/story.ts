import type { Entry, Event } from '../../domain/events.ts';
import type { Claim, Observation, Step } from '../../domain/protocol.ts';
import { count, short } from '../../domain/text.ts';
import { iso, type StoryLine, toneOf } from '../../domain/views.ts';

type Line = Pick<StoryLine, 'phase' | 'text' | 'details'> &
  Partial<Pick<StoryLine, 'tone' | 'claim' | 'action' | 'rules'>>;

/** A run's entries as people read them. */
export const storyOf = (entries: Entry[]): StoryLine[] =>
  entries.flatMap(({ seq, at, event }) =>
    linesOf(event).map((line) => ({ seq, at: iso(at), claim: false, tone: 'plain' as const, ...line })),
  );

const STARTED_BY = { merge: 'merged', person: 'released by', retry: 'retried by', rollback: 'asked for by' };

function linesOf(event: Event): Line[] {
  switch (event.type) {
    case 'run.admitted':
      return [
        {
          phase: 'start',
          text: `${event.service} ${short(event.sha)} "${event.title}", ${[event.board ? 'started by' : STARTED_BY[event.trigger], event.parent ?? event.by].join(' ').trim()}`,
        },
      ];
    case 'run.resumed':
      return [
        event.by
          ? { phase: 'person', text: `resumed by ${event.by}` }
          : { phase: 'start', text: 'Belay restarted, and takes the run up from its ledger' },
      ];
    case 'run.queued':
      return [{ phase: 'gate', tone: 'waiting', text: event.why }];
    case 'remark.made':
      return [{ phase: 'gate', tone: 'waiting', text: event.text }];
    case 'run.closing':
      if (event.cause === 'done' || event.cause === 'rejected') return [];
      return [
        { phase: ['halted', 'rollback'].includes(event.cause) ? 'person' : 'gate', tone: 'bad', text: event.reason },
      ];
    case 'run.ended':
      return [{ phase: 'end', tone: toneOf(event.status), text: `${event.status}: ${event.reason}` }];
    case 'agent.claimed':
      return event.claims.map((claim) => ({ ...lineOfClaim(claim), claim: true }));
    case 'action.started': {
      const { id, title, permit, effect } = event;
      const leave = permit?.approval
        ? `approved by ${permit.approval.by}`
        : permit
          ? `allowed at ${permit.level} by ${permit.rules.join(', ')}`
          : 'by the supervisor';
      const text = effect === 'change' || !permit ? `${title} (${leave})` : title;
      return [{ phase: 'act', text, action: { id, title, permit } }];
    }
    case 'action.refused':
      return [{ phase: 'gate', tone: 'bad', text: `refused to ${event.title}: ${event.why}` }];
    case 'action.recovering':
      return [{ phase: 'act', text: 'the last action was cut off, so Belay looks at what it did before going on' }];
    case 'action.finished':
      return [
        { phase: 'observe', tone: event.finding.ok ? 'good' : 'bad', text: event.finding.summary },
        ...wordsOfModel(event.finding),
      ];
    case 'approval.requested': {
      const text = `asks to ${event.covers[0]?.title}: belay approve ${event.id}`;
      const [details, rules] = [event.reasons.map(({ why }) => why), event.reasons.map(({ rule }) => rule)];
      return [{ phase: 'gate', tone: 'waiting', text, details, rules }];
    }
    case 'run.glass-broken':
      return [
        {
          phase: 'person',
          tone: 'bad',
          text: `${event.by} broke the glass, so no window or freeze applies: ${event.reason}`,
        },
      ];
    case 'approval.signed':
      return [
        { phase: 'person', tone: 'waiting', text: `${event.by} approved ${event.id}, which needs someone else too` },
      ];
    case 'report.posted':
      return event.key === 'revert'
        ? [{ phase: 'gate', tone: 'waiting', text: `a revert is offered: ${event.ref}` }]
        : [];
    case 'approval.decided': {
      const text = `${event.by} ${event.approved ? 'approved' : 'rejected'} ${event.id}${event.comment ? `: ${event.comment}` : ''}`;
      return [{ phase: 'person', tone: event.approved ? 'good' : 'bad', text }];
    }
    case 'approval.lapsed':
      return [{ phase: 'gate', text: `nobody answered the spot check ${event.id}, so the release goes ahead` }];
    case 'trust.lost':
      return [{ phase: 'gate', tone: 'bad', text: `the record starts again, since ${event.why}` }];
    case 'review.marked': {
      const verb = { agree: 'agreed with it', disagree: 'disagreed with it', resolve: 'resolved that' }[event.mark];
      return [{ phase: 'person', text: `in review, ${event.by} ${verb}${event.comment ? `: ${event.comment}` : ''}` }];
    }
    case 'environment.verified':
      return [{ phase: 'gate', tone: 'good', text: `${event.environment} is verified on ${short(event.sha)}` }];
    case 'service.held':
      return [
        { phase: 'gate', tone: 'waiting', text: `${short(event.sha)} is marked bad, so the next release will ask` },
      ];
    default:
      return [];
  }
}

function wordsOfModel({ thought, says }: Observation): Line[] {
  if (!thought) return says ? [{ phase: 'reflect', claim: true, text: `it says: ${says}` }] : [];
  const { understanding, confidence, checks, doubts } = thought;
  const details = [...checks.map((check) => `to check: ${check}`), ...doubts.map((doubt) => `doubt: ${doubt}`)];
  return [
    { phase: 'reflect', claim: true, text: `the model says (confidence ${confidence}): ${understanding}`, details },
  ];
}

function lineOfClaim(claim: Claim): Line {
  if (claim.phase === 'plan')
    return { phase: 'plan', text: count(claim.steps.length, 'step'), details: outline(claim.steps) };
  if (claim.phase === 'reflect') return { phase: 'reflect', text: claim.understanding, details: claim.doubts };
  return {
    phase: 'decide',
    tone: claim.next === 'continue' ? 'plain' : 'waiting',
    text: `${claim.next}: ${claim.why}`,
  };
}

/** One line for each environment. */
function outline(steps: Step[]): string[] {
  const lines: { place: unknown; names: string[] }[] = [];
  for (const { action } of steps) {
    const last = lines.at(-1);
    if (last && last.place === action.input.environment) last.names.push(action.name);
    else lines.push({ place: action.input.environment, names: [action.name] });
  }
  return lines.map(({ place, names }) => `${place ? `${place}: ` : ''}${names.join(' → ')}`);
}
