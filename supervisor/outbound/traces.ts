// One trace per run, built from the ledger. The agent holds no OTLP credentials, so its spans leave from here too.
import { createHash } from 'node:crypto';
import { type Attributes, ROOT_CONTEXT, SpanStatusCode, TraceFlags, trace } from '@opentelemetry/api';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Entry } from '../../domain/events.ts';
import type { FinalStatus } from '../../domain/run.ts';
import { toneOf } from '../../domain/views.ts';
import type { RunNews } from './follow.ts';

interface SpanOf {
  process: 'supervisor' | 'agent';
  key: string;
  name: string;
  from: number;
  to: number;
  attributes?: Attributes;
  failure?: string;
}

const ROOT = 'run';
const RESULTS: Partial<Record<FinalStatus, string>> = {
  released: 'success',
  completed: 'success',
  observed: 'success',
  superseded: 'skip',
  halted: 'cancellation',
};

export async function reportTraces(installation: string) {
  const protocol = process.env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL ?? process.env.OTEL_EXPORTER_OTLP_PROTOCOL;
  const { OTLPTraceExporter } =
    protocol === 'http/json'
      ? await import('@opentelemetry/exporter-trace-otlp-http')
      : await import('@opentelemetry/exporter-trace-otlp-proto');
  const processor = new BatchSpanProcessor(new OTLPTraceExporter() as SpanExporter);
  // Ids come from the run, so that a trace holds together across restarts.
  const ids = { traceId: '', spanId: '' };
  const idGenerator = { generateTraceId: () => ids.traceId, generateSpanId: () => ids.spanId };
  const tracerFor = (suffix: string) => {
    const name = resourceFromAttributes({ 'service.name': `${process.env.OTEL_SERVICE_NAME ?? 'belay'}-${suffix}` });
    const resource = detectResources({ detectors: [envDetector] }).merge(name);
    return new BasicTracerProvider({ resource, idGenerator, spanProcessors: [processor] }).getTracer('belay');
  };
  const tracers = { supervisor: tracerFor('supervisor'), agent: tracerFor('agent') };

  return async (news: RunNews): Promise<void> => {
    const idOf = (key: string, length: number) =>
      createHash('sha256').update(`${installation} ${news.run.id} ${key}`).digest('hex').slice(0, length);
    const traceId = idOf('trace', 32);
    const underRoot = trace.setSpanContext(ROOT_CONTEXT, {
      traceId,
      spanId: idOf(ROOT, 16),
      traceFlags: TraceFlags.SAMPLED,
    });
    for (const { process, key, name, from, to, attributes, failure } of news.fresh.flatMap((entry) =>
      spansEndedBy(entry, news),
    )) {
      Object.assign(ids, { traceId, spanId: idOf(key, 16) });
      const span = tracers[process].startSpan(
        name,
        { startTime: new Date(from), attributes },
        key === ROOT ? ROOT_CONTEXT : underRoot,
      );
      if (failure) span.setStatus({ code: SpanStatusCode.ERROR, message: failure });
      span.end(new Date(to));
    }
    await processor.forceFlush();
  };
}

function spansEndedBy({ seq, at, event }: Entry, { run, entries }: RunNews): SpanOf[] {
  const latest = (matches: (event: Entry['event']) => boolean) =>
    entries.findLast((entry) => entry.seq < seq && matches(entry.event));
  const span = (process: SpanOf['process'], name: string, from = at, more: Partial<SpanOf> = {}): SpanOf => ({
    process,
    key: `${seq} ${name}`,
    name,
    from,
    to: at,
    ...more,
  });

  switch (event.type) {
    case 'agent.claimed': {
      // The agent's turn lasts from its last reply until its claims arrive. It keeps no finer clock.
      const from = latest(({ type }) =>
        ['action.finished', 'action.refused', 'run.admitted', 'run.resumed'].includes(type),
      )?.at;
      const phases = event.claims.flatMap(({ phase }) => (phase === 'reflect' ? ['observe', phase] : [phase]));
      return [...phases, 'act'].map((phase) => span('agent', phase, phase === 'act' ? at : from));
    }
    case 'action.finished': {
      const started = latest((each) => each.type === 'action.started' && each.id === event.id);
      const { name = '', input } = run.actions.find(({ id }) => id === event.id)?.action ?? {};
      const attributes = {
        'cicd.pipeline.task.name': name,
        'cicd.pipeline.task.run.id': event.id,
        'cicd.pipeline.task.run.result': event.finding.ok ? 'success' : 'failure',
        'deployment.environment.name': input?.environment,
      };
      return [
        span('supervisor', name, started?.at, {
          attributes,
          failure: event.finding.ok ? undefined : event.finding.summary,
        }),
      ];
    }
    case 'action.refused':
      return [span('supervisor', 'refused', at, { failure: event.why })];
    case 'approval.decided':
      return [span('supervisor', 'approval', latest(({ type }) => type === 'approval.requested')?.at)];
    case 'run.ended': {
      const result = RESULTS[event.status] ?? 'failure';
      const attributes = {
        'cicd.pipeline.name': run.service,
        'cicd.pipeline.run.id': run.id,
        'cicd.pipeline.result': result,
        'vcs.ref.head.revision': run.sha,
        'belay.status': event.status,
      };
      // A run that was resumed has ended before, and its root has gone out already.
      const endedBefore = latest(({ type }) => type === 'run.ended');
      const failure = toneOf(event.status) === 'bad' ? event.reason : undefined;
      return [
        span('supervisor', `${run.kind} ${run.service}`, endedBefore?.at ?? run.admittedAt, {
          attributes,
          failure,
          ...(!endedBefore && { key: ROOT }),
        }),
      ];
    }
    default:
      return [];
  }
}
