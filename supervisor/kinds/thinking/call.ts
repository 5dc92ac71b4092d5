// One call to a model, for any kind of run: bounded in size, time and cost, and checked before it is believed.
import type { ZodType } from 'zod';
import type { Models } from '../../../activities/models/model.ts';
import type { ModelConfig, ModelRole, ModelsConfig } from '../../../domain/config-models.ts';
import { messageOf } from '../../../domain/errors.ts';
import type { Action } from '../../../domain/protocol.ts';
import type { Finding, Run } from '../../../domain/run.ts';
import { within } from '../../../domain/waiting.ts';
import { MOST_OUTPUT_TOKENS, MOST_REQUEST_BYTES, reservationFor, settlement } from '../../../policies/model-cost.ts';
import { bytesIn, oneLine, PROMPTS, promptOf, type Section, schemaOf } from '../../../policies/prompts.ts';
import type { ActionDef } from '../../gate/kind.ts';

/** What a kind of run gives its models to think about. */
export interface Subject {
  run: Run;
  config?: ModelsConfig;
  models?: Models;
  redact(text: string): string;
  /** Belay's own words on what the run is for. */
  job: string;
  /** What the supervisor recorded and what the world holds. Nothing that the agent said or chose. */
  facts(signal: AbortSignal): Promise<Section[]>;
  /** For the reasoner alone: what it may do, and what it has asked to read. */
  workings(signal: AbortSignal): Promise<Section[]>;
  actionOf(name: string, argument: string): Action;
}

export type SubjectOf<Facts> = (facts: Facts) => Subject;

export const modelIn = ({ config, models }: Subject, role: ModelRole): ModelConfig | undefined =>
  models && config?.[role];

/** What every action that calls a model has in common. */
export const calling = <Facts>(
  role: ModelRole,
  subjectOf: SubjectOf<Facts>,
): Pick<ActionDef<Facts>, 'effect' | 'missing' | 'cost'> => ({
  effect: 'think',
  missing: (_, facts) => (modelIn(subjectOf(facts), role) ? [] : [`no model has the role ${role}`]),
  cost: (_, facts) => reservationFor(modelIn(subjectOf(facts), role) ?? {}),
});

export async function call<Answer>(
  subject: Subject,
  { role, sections, answer }: { role: ModelRole; sections: Section[]; answer: ZodType<Answer> },
  signal: AbortSignal,
  findingOf: (answer: Answer) => Finding,
): Promise<Finding> {
  const model = modelIn(subject, role) as ModelConfig;
  const system = `${PROMPTS[role]}\n\n${subject.job}`;
  const schema = schemaOf(answer);
  const prompt = promptOf(sections, MOST_REQUEST_BYTES - bytesIn(system + JSON.stringify(schema)), subject.redact);
  const request = { role, system, prompt, schema, maxOutputTokens: MOST_OUTPUT_TOKENS };
  const reply = await within(model.timeout, signal, (bounded) =>
    (subject.models as Models).ask(request, bounded),
  ).catch((error) => {
    signal.throwIfAborted();
    return { problem: messageOf(error), answer: undefined, usage: undefined };
  });

  const cost = settlement(reply.usage, bytesIn(prompt), model);
  const parsed = answer.safeParse(reply.answer);
  if (parsed.success) return { ...findingOf(parsed.data), cost };
  // The server's words are no more a fact than the model's.
  const says = reply.problem && oneLine(subject.redact(reply.problem), 300);
  return reply.answer === undefined
    ? { ok: false, result: 'no-answer', summary: `${model.model} gave no answer`, says, cost }
    : { ok: false, result: 'invalid', summary: `${model.model} gave an answer of the wrong shape`, cost };
}
