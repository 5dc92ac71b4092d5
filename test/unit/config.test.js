import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../domain/errors.ts';
import { parseConfig } from '../../domain/parse-config.ts';
import { anyMatches } from '../../policies/judges.ts';

const CONFIG = `autonomy: on-rails
defaults:
  repository: { url: ../shop.git, branch: trunk }
  ci: { run: npm test }
  image: "registry.example.com/{service}-{environment}:{sha:7}"
  environments:
    - name: staging
      target: { kind: command, deploy: "./deploy.sh {service} {environment} \${service}", version: ./version.sh, timeout: 90 }
    - name: live
      target: { kind: command, deploy: ./deploy.sh, version: ./version.sh }
services:
  shop:
  mail:
    autonomy: hitl
    repository: { url: ../mail.git }
`;

test('defaults are merged and filled in', () => {
  const { services, trust } = parseConfig(CONFIG);
  const [staging, live] = services.get('shop').environments;
  expect(staging).toMatchObject({
    production: false,
    image: 'registry.example.com/shop-staging:{sha:7}',
    deadlines: { rollout: 90_000 },
  });
  expect(staging.target.deploy).toBe('./deploy.sh shop staging ${service}');
  expect(live).toMatchObject({ production: true, deadlines: { rollout: 300_000, outage: 600_000 } });
  expect(services.get('shop').autonomy).toBe('on-rails');
  expect(services.get('mail')).toMatchObject({ autonomy: 'hitl', repository: { url: '../mail.git', branch: 'trunk' } });
  expect(trust).toMatchObject({ 'on-rails': { releases: 10 }, afk: { releases: 299 } });
});

test.each([
  ['CRLF', CONFIG.replaceAll('\n', '\r\n')],
  ['CR', CONFIG.replaceAll('\n', '\r')],
  ['a byte order mark', `\ufeff${CONFIG}`],
  ['a title and empty lines', `# Our releases\n\n---\n${CONFIG}\n\n`],
  ['another letter case', CONFIG.replace('on-rails', 'On-Rails').replace('kind: command', 'kind: Command')],
  ['short forms', CONFIG.replace('{ run: npm test }', 'npm test').replace('timeout: 90', 'timeout: 1m 30s')],
])('saved with %s, it reads the same', (_, text) => expect(parseConfig(text)).toEqual(parseConfig(CONFIG)));

test.each(['.', './', './mail/', 'mail/.', 'mail//src', 'mail/./src', '!(docs)/**'])(
  'the path %j has its files',
  (path) => {
    const { services } = parseConfig(CONFIG.replace('    autonomy: hitl', `    paths: "${path}"`));
    expect(anyMatches(['mail/src/a.js'], services.get('mail').paths)).toBe(true);
  },
);

describe('a mistake is named with its line', () => {
  test.each([
    ['autonomy: on-rails', 'autonomy: always', /:1: autonomy is "always". Use one of: hitl, on-rails, afk/],
    ['  ci: {', '  cl: {', /:4: defaults.cl is not a known key. Use: .*ci/],
    ['  ci: { run: npm test }\n', '', /ci is missing/],
    ['    autonomy: hitl', '    paths: 7', /:14: services.mail.paths must be a list/],
    ['    autonomy: hitl', '    paths: [mail, "!mail/docs"]', /:14: services.mail.paths\[1\] cannot exclude/],
    ['autonomy: on-rails', 'coding: { protect: "!docs" }', /:1: coding.protect.* cannot exclude/],
    ['autonomy: on-rails', '```yaml\nautonomy: on-rails', /:1: this is a Markdown code fence/],
    ['timeout: 90', 'timeout: soon', /:8: defaults.environments\[0\].target.timeout must be a time/],
    ['name: live', 'name: staging', /:9: .* is used twice/],
    [':{sha:7}', ':latest', /:5: defaults.image must contain \{sha\}/],
    [/ {2}image: .*/, '  registry: http://127.0.0.1:1', /:5: defaults.registry needs an image/],
    ['  shop:', '  "shop; rm -rf":', /:12: .*Rename it/],
    ['run: npm test', 'run: npm test, cwd: ../..', /:4: .*inside the repository/],
    ['run: npm test', 'run: npm test, env: [A=1]', /:4: .*without its value/],
    ['  mail:', '\tmail:', /:13: .*[Tt]abs/],
    ['  mail:', '  shop:', /:1[23]: .*unique/],
  ])('%j to %j', (from, to, message) => expect(() => parseConfig(CONFIG.replace(from, to))).toThrow(message));

  test('in an empty, huge or UTF-16 file too', () => {
    expect(() => parseConfig('')).toThrow('belay.yaml:1: services is missing');
    expect(() => parseConfig('#'.repeat(3_000_000))).toThrow('limit of 2 MiB');
    expect(() => parseConfig(Buffer.from(CONFIG, 'utf16le').toString())).toThrow('Save the file as UTF-8');
  });
});

test('any damage is either accepted or an InputError', () => {
  const damage = fc.tuple(
    fc.nat(CONFIG.length),
    fc.nat(30),
    fc.oneof(fc.string(), fc.constantFrom('null', '[]', '{}', '*a', '- ', '\n', '<<: ')),
  );
  fc.assert(
    fc.property(damage, ([at, length, text]) => {
      try {
        expect(parseConfig(CONFIG.slice(0, at) + text + CONFIG.slice(at + length)).services.size).toBeGreaterThan(0);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("the example's config is valid", () => {
  expect([...parseConfig(readFileSync('examples/belay.yaml', 'utf8')).services.keys()]).toEqual(['shop']);
});
