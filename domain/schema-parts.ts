import { z } from 'zod';
import { DAY_MS, localTime, parseDuration } from './text.ts';

/** A map in which an unknown key is a typo. */
export const keys = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: ({ code }) =>
      code === 'unrecognized_keys' ? `is not a known key. Use: ${Object.keys(shape).join(', ')}.` : undefined,
  });

/** For the JSON Schema: the shapes that a schema takes, where zod cannot see them. */
export const SHAPES = new WeakMap<object, z.ZodType[]>();

export function taking<Schema extends z.ZodType>(shapes: z.ZodType[], schema: Schema): Schema {
  SHAPES.set(schema, shapes);
  return schema;
}

export const oneOf = <const Values extends readonly [string, ...string[]]>(values: Values) =>
  z.preprocess((value) => (typeof value === 'string' ? value.trim().toLowerCase() : value), z.enum(values));

/** A list, for which one item may stand alone. */
export const listOf = <Item extends z.ZodType>(item: Item) =>
  taking(
    [item, z.array(item)],
    z.preprocess((value) => (typeof value === 'string' ? [value] : value), z.array(item)),
  );

/** A map, for which the value of its main key may stand alone. */
export const orJust = <Schema extends z.ZodType>(key: string, schema: Schema) =>
  taking(
    [z.string(), schema],
    z.preprocess((value) => (value === undefined || typeof value === 'object' ? value : { [key]: value }), schema),
  );

export const text = z.string().trim().min(1);

// YAML reads the commands `true` and `false` as booleans.
export const script = z.preprocess((value) => (typeof value === 'boolean' ? String(value) : value), text);

export const name = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'must be up to 63 letters, digits, dots, dashes or underscores. Rename it.');

export const refuse = (context: z.core.$RefinementCtx, message: string): never => {
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
};

// Timers overflow a little above 24 days.
const LONGEST_MS = 24 * DAY_MS;

/** Milliseconds. */
export const duration = z.unknown().transform((value, context) => {
  const ms = typeof value === 'string' || typeof value === 'number' ? parseDuration(value) : undefined;
  if (ms !== undefined && ms >= 1 && ms <= LONGEST_MS) return Math.round(ms);
  return refuse(context, 'must be a time between 1ms and 24d, such as 30s, 10m or 2h.');
});

export const pathInRepository = text
  .refine(
    (path) => !/^\/|(^|\/)\.\.(\/|$)/.test(path),
    'must be a path inside the repository, without ".." or a leading "/".',
  )
  .transform((path) => path.replace(/^(\.\/)+(?=.)/, ''));

/** Globs, of which a file must match one. So an exclusion would match nearly every file. */
export const globsInRepository = listOf(
  pathInRepository
    .refine((glob) => !/^!(?!\()/.test(glob), 'cannot exclude with "!". List only what counts.')
    .transform((glob) => glob.replace(/\/(\.?\/)+/g, '/').replace(/^\.\/?$|(?<=\/)\.$/, '**')),
);

/** One of several shapes. Unlike a union, it complains only about the shape that was meant. */
export const chosen = <T>(choose: (value: unknown) => z.ZodType<T>) =>
  z.unknown().transform((value, context) => {
    const result = choose(value).safeParse(value, { reportInput: true });
    if (result.success) return result.data;
    context.issues.push(...(result.error.issues as z.core.$ZodRawIssue[]));
    return z.NEVER;
  });

export function byKey<Shapes extends Record<string, z.ZodType>>(key: string, shapes: Shapes) {
  const unknownShape = z.object({ [key]: z.enum(Object.keys(shapes)) });
  const schema = chosen((value) => {
    const word = String(Object(value)[key]).trim().toLowerCase();
    return (Object.hasOwn(shapes, word) ? shapes[word] : unknownShape) as z.ZodType<z.infer<Shapes[keyof Shapes]>>;
  });
  return taking(Object.values(shapes), schema);
}

export const zone = text.transform((name, context) => {
  try {
    localTime(0, name);
    return name;
  } catch {
    return refuse(context, 'is not a time zone. Use a name such as Europe/Berlin or UTC.');
  }
});

export const timeOfDay = z.coerce.string().transform((time, context) => {
  const padded = time.trim().padStart(5, '0');
  return /^(([01]\d|2[0-3]):[0-5]\d|24:00)$/.test(padded)
    ? padded
    : refuse(context, 'must be a time on the 24-hour clock, such as 09:00.');
});
