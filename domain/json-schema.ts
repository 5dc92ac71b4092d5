import { z } from 'zod';
import { Service, Settings } from './config.ts';
import { SHAPES } from './schema-parts.ts';

function described(schema: z.ZodType): Record<string, unknown> {
  const { $schema: _, ...description } = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      // Any key may come from `defaults`, so none is required where it stands.
      delete jsonSchema.required;
      // Text may hold `{service}` or `{environment}`, and is checked only once those are filled in.
      delete jsonSchema.pattern;
      delete jsonSchema.format;
      const shapes = SHAPES.get(zodSchema);
      if (!shapes) return;
      for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
      jsonSchema.anyOf = shapes.map(described);
    },
  });
  return description;
}

/** belay.yaml, for editors. */
export const jsonSchema = () => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  ...described(Settings.extend({ defaults: Service.optional(), services: z.record(z.string(), Service.nullable()) })),
});
