import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Ajv from 'ajv';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { jsonSchema } from '../../domain/json-schema.ts';
import { parseConfig } from '../../domain/parse-config.ts';
import { parsePolicy } from '../../policies/rules.ts';

const PAGES = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
// Other programs' files are fenced as yml.
const examples = PAGES.filter((page) => !/manifests|junit/.test(page)).flatMap((page) =>
  [...readFileSync(page, 'utf8').matchAll(/```yaml\n([\s\S]*?)```/g)].map(([, text]) => [page, text]),
);
const shipped = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
const fitsSchema = new Ajv({ strict: false }).compile(jsonSchema());

test.each(examples)('an example in %s is valid', (page, text) => {
  if (page === 'docs/policy.md') return expect(parsePolicy(text, page, shipped).rules.length).toBeGreaterThan(0);
  const config = { services: parse(readFileSync('examples/belay.yaml', 'utf8')).services, ...parse(text) };
  expect(parseConfig(stringify(config), page).services.size).toBeGreaterThan(0);
  expect(fitsSchema(config) || fitsSchema.errors).toBe(true);
});

test("the editors' schema catches a misspelt key, however deep", () => {
  expect(
    fitsSchema({ services: { shop: { environments: [{ name: 'a', target: { kind: 'command', deplyo: 'x' } }] } } }),
  ).toBe(false);
});

test.each(PAGES)('every link in %s leads somewhere', (page) => {
  const anchorsOf = (file) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(
    ([, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
