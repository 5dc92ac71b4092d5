// GitHub's published OpenAPI description, as a judge of requests and answers.
import { readFileSync } from 'node:fs';
import Ajv from 'ajv';

const description = JSON.parse(readFileSync('node_modules/@octokit/openapi/generated/api.github.com.json', 'utf8'));
const resolved = (node) =>
  node?.$ref
    ? resolved(
        node.$ref
          .split('/')
          .slice(1)
          .reduce((at, key) => at[key], description),
      )
    : node;

const ajv = new Ajv({
  strict: false,
  validateFormats: false,
  validateSchema: false,
  inlineRefs: false,
  code: { optimize: false },
});
/** Ajv takes `nullable` only beside a `type`. */
const asJsonSchema = (node) =>
  JSON.parse(JSON.stringify(node), (key, value) => {
    if (key === '$ref' && typeof value === 'string') return `github${value}`;
    if (key === 'example' || key === 'examples') return undefined;
    return value?.nullable === true ? { anyOf: [{ type: 'null' }, { ...value, nullable: undefined }] } : value;
  });
ajv.addSchema({ components: { schemas: asJsonSchema(description.components.schemas) } }, 'github');

const validators = new Map();
function faultsOf(schema, value) {
  if (!validators.has(schema)) validators.set(schema, ajv.compile(asJsonSchema(schema)));
  const validate = validators.get(schema);
  return validate(value) ? [] : [ajv.errorsText(validate.errors)];
}

/** `given`, with every other field that the schema requires. */
function completed(node, given) {
  const schema = resolved(node);
  if (given === null || (given === undefined && schema.nullable)) return null;
  const choice = schema.oneOf ?? schema.anyOf ?? schema.allOf;
  if (choice) return completed(choice[0], given);
  if (schema.type === 'array') return (given ?? []).map((item) => completed(schema.items, item));
  if (!schema.properties)
    return given ?? schema.enum?.[0] ?? { string: '', integer: 0, number: 0, boolean: false, object: {} }[schema.type];
  const keys = new Set([
    ...(schema.required ?? []),
    ...Object.keys(given ?? {}).filter((key) => key in schema.properties),
  ]);
  return Object.fromEntries(
    [...keys].map((key) => [key, completed(schema.properties[key] ?? {}, given?.[key]) ?? null]),
  );
}

export function contractOf(route) {
  const [method, path] = route.split(' ');
  const operation = description.paths[path][method.toLowerCase()];
  const known = (operation.parameters ?? []).map(resolved).filter((parameter) => parameter.in === 'query');
  const bodySchema = operation.requestBody?.content['application/json'].schema;
  return {
    requestFaults: (query, body) => [
      ...[...query.keys()]
        .filter((key) => !known.some(({ name }) => name === key))
        .map((key) => `unknown parameter ${key}`),
      ...(bodySchema && body ? faultsOf(bodySchema, body) : []),
      ...Object.keys(body ?? {})
        .filter((key) => !resolved(bodySchema)?.properties?.[key])
        .map((key) => `unknown field ${key}`),
    ],
    answer(status, given) {
      if (!operation.responses[status]) return { faults: [`${status} is not a documented answer`] };
      const schema = resolved(operation.responses[status]).content?.['application/json']?.schema;
      const body = schema && completed(schema, given);
      return { body, faults: schema ? faultsOf(schema, body) : [] };
    },
  };
}
