import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { MAX_MANIFEST_BYTES, setImage } from '../../activities/manifest/set-image.ts';
import { InputError } from '../../domain/errors.ts';

const HEX = 'ab'.repeat(32);
const DIGEST = `sha256:${HEX}`;
const NEW_DIGEST = `sha256:${'cd'.repeat(32)}`;

const set = (text, options) => setImage(Buffer.from(text), { file: 'app.yaml', image: 'r.io/shop:v2', ...options });

/** `«old|new»` marks each span that should change. Every other byte must stay, under LF, CRLF and a BOM. */
function expectEdit(marked, options) {
  let result;
  for (const text of [`\uFEFF${marked.replaceAll('\n', '\r\n')}`, marked]) {
    const [before, after] = ['$1', '$2'].map((side) => text.replace(/«([^|]*)\|([^»]*)»/g, side));
    result = set(before, options);
    expect(result.bytes.toString()).toBe(after);
    expect(set(after, options).bytes.toString()).toBe(after);
  }
  return result;
}

function refusal(text, options) {
  try {
    set(text, options);
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return error.message;
  }
  expect.unreachable('the edit was made');
}

const workload = (name, tag) => `apiVersion: apps/v1
kind: Deployment
metadata: { name: ${name} }
spec:
  template:
    spec:
      containers:
        - image: r.io/shop:${tag}
`;

describe('Kubernetes', () => {
  test('one workload is one release, and its app container speaks for it', () => {
    const result = expectEdit(`# café: r.io/shop:v1
---
---
kind: ConfigMap
data:
  notes: |
    image: r.io/shop:v1
...
%YAML 1.1
---
apiVersion: v1
kind: Pod
spec:
  initContainers:
  - image: 'r.io/shop:«v0|v2»'   # migrates
  containers:
  - {name: app, image: "r.io/shop:«v1@${DIGEST}|v2»"}
  - image: r.io/shop-proxy:v1
    env: [{ name: SELF, value: "r.io/shop:v1" }]
---
`);
    expect(result).toMatchObject({ previous: `r.io/shop:v1@${DIGEST}`, line: 17 });
  });

  test.each([
    ['folded text', 'image: >- # r.io/shop:v1\n  r.io/shop:«v1|v2»\nnext: 1\n'],
    ['literal text', 'image: |\n  r.io/shop:«v1|v2»\n'],
    ['no tag', 'image: r.io/shop«|:v2»'],
    ['an explicit type', 'image: !!str r.io/shop:«v1|v2»\n'],
    ['JSON', '{"containers":[{"image":"r.io/shop:«v1|v2»"}]}'],
    ['a bare pod spec', 'initContainers: [{image: r.io/shop:«a|v2»}]\ncontainers: [{image: r.io/shop:«a|v2»}]'],
    ['a CRD', 'apiVersion: a/v1\nkind: Task\nsteps:\n- image: r.io/shop:«a|v2»\n- runnerImage: r.io/shop:«a|v2»'],
  ])('edits %s', (_, marked) => void expectEdit(marked));

  test('a registry port is no tag', () => {
    const { previous } = expectEdit('image: localhost:5000/team/app«|:7»\n', { image: 'localhost:5000/team/app:7' });
    expect(previous).toBe('localhost:5000/team/app');
  });

  test('the repository keeps its spelling', () => {
    expectEdit('image: nginx:«1|2»\n', { image: 'docker.io/library/nginx:2' });
  });

  test('separate workloads are ambiguous, and the message gives keys that work', () => {
    const message = refusal(`${workload('web', 'v1')}---\n${workload('jobs', 'v1')}`);
    const key = 'Deployment/jobs:spec.template.spec.containers[0].image';
    expect(message).toMatch(/^app.yaml:8: r.io\/shop is ambiguous/);
    expect(message).toContain(`line 17: ${key} (r.io/shop:v1)`);
    for (const choice of [key, 'Deployment/jobs', '2:spec']) {
      expectEdit(`${workload('web', 'v1')}---\n${workload('jobs', '«v1|v2»')}`, { key: choice });
    }
    expectEdit(`${workload('web', '«v1|v2»')}---\n${workload('jobs', '«v0|v2»')}`, { key: '*' });
  });

  test('namesakes are told apart by document number', () => {
    expect(refusal(`${workload('web', 'v1')}---\n${workload('web', 'v1')}`)).toContain('line 17: 2:spec.');
  });

  test('the items of a List are separate workloads', () => {
    const item = (tag) => `- { apiVersion: v1, kind: Pod, spec: { containers: [{ image: r.io/shop:${tag} }] } }\n`;
    const head = 'apiVersion: v1\nkind: List\nitems:\n';
    expect(refusal(head + item('a') + item('a'))).toContain('items[1].spec.containers[0].image');
    expectEdit(head + item('a') + item('«a|v2»'), { key: 'items[1]' });
  });

  test('Helm values inside a resource are separate blocks', () => {
    const values = '{ api: { image: r.io/shop:a }, jobs: { image: r.io/shop:a } }';
    expect(refusal(`apiVersion: a/v2\nkind: HelmRelease\nspec: { values: ${values} }`)).toContain('ambiguous');
  });
});

describe('kustomize', () => {
  test.each([
    ['newTag', '- name: r.io/shop\n  newTag: «v1|v2»\n- name: redis\n  newTag: v1\n'],
    ['newName', '- name: app\n  newName: r.io/shop # ours«|\n  newTag: v2»\n- name: r.io/shop\n  newName: other\n'],
    ['the last line', '  -   name: r.io/shop«|\n      newTag: v2»'],
    ['flow style', '- { name: r.io/shop«|, newTag: v2» }\n'],
    ['quoted keys', '- {"name": "r.io/shop"«|, "newTag": "v2"»}\n'],
    ['a digest alone', `- name: r.io/shop\n  «digest: ${DIGEST}|newTag: v2»\n`],
    ['a digest and a tag', `- name: r.io/shop\n  newTag: «v1|v2»«\n  digest: ${DIGEST}|»`],
    ['a digest that opens the entry', `- digest: «${DIGEST}|""»\n  name: r.io/shop«|\n  newTag: v2»\n`],
    ['a digest with a comment', `- name: r.io/shop\n  newTag: «v1|v2»\n  digest: «${DIGEST}|""» # pin\n`],
    ['a tag inside newName', '- name: app\n  newName: r.io/shop:«v1|v2»\n'],
  ])('edits %s', (_, marked) => void expectEdit(`images:\n${marked}`));

  test('goes back to a digest', () => {
    const marked = `images:\n- name: r.io/shop\n  «newTag: v1|digest: ${DIGEST}»\n`;
    expectEdit(marked, { image: `r.io/shop@${DIGEST}` });
  });
});

describe('Helm values', () => {
  test.each([
    ['image:\n  repository: r.io/shop\n  tag: «1.10|v2»\n', 'r.io/shop:1.10'],
    ['image:\n  registry: r.io\n  repository: shop\n  tag: "«|v2»"\n', 'r.io/shop'],
    ['image:\n  tag:«| v2»   # set by CI\n  repository: r.io/shop\n', 'r.io/shop'],
    ['image:\n  repository: r.io/shop\n  tag:«| v2»\n\n# next\nport: 1', 'r.io/shop'],
    ['image:\n  repository: r.io/shop\n  tag:«| v2»', 'r.io/shop'],
    ['image:\n  repository: r.io/shop\n  tag: «~|v2»\n  digest:\n', 'r.io/shop'],
    ['image:\n  repository: r.io/shop«|\n  tag: v2»\n  pullPolicy: Always\n', 'r.io/shop'],
    ['image: { repository: r.io/shop, tag«|: v2» }', 'r.io/shop'],
    ['image: { tag:«| v2» , repository: r.io/shop }', 'r.io/shop'],
    [`image: { repository: r.io/shop, tag: «a|v2», digest: '«${DIGEST}|»' }`, `r.io/shop:a@${DIGEST}`],
    [`image: { repository: r.io/shop, tag: «a|v2», sha: «${HEX}|""» }`, `r.io/shop:a@${DIGEST}`],
    [`image: { repository: r.io/shop, tag: «a@${DIGEST}|v2» }`, `r.io/shop:a@${DIGEST}`],
    ['image: { name: r.io/shop, tag: «a|v2» }', 'r.io/shop:a'],
    ['image: { registry: r.io, image: shop, tag: «a|v2» }', 'r.io/shop:a'],
    ['image: r.io/shop\nimageTag: «a|v2»\n', 'r.io/shop:a'],
    [`image: r.io/shop:«a|v2»\ndigest: «${DIGEST}|""»\n`, `r.io/shop:a@${DIGEST}`],
  ])('edits %j', (marked, previous) => {
    expect(expectEdit(marked).previous).toBe(previous);
  });

  test('writes a new digest where the chart takes it', () => {
    const image = `r.io/shop:v2@${NEW_DIGEST}`;
    expectEdit(`image: { repository: r.io/shop, tag: «a|v2», digest: "«${DIGEST}|${NEW_DIGEST}»" }`, { image });
    expectEdit(`image: { repository: r.io/shop, tag: «a|v2@${NEW_DIGEST}» }`, { image });
    expect(refusal('image: { repository: r.io/shop, tag: a }', { image: `r.io/shop@${DIGEST}` })).toMatch(/no digest/);
  });

  const blocks = (tag) => `api:\n  image: { repository: r.io/shop, tag: ${tag} }\njobs:\n  image: r.io/shop:a\n`;

  test('separate blocks need a key', () => {
    expect(refusal(blocks('a'))).toMatch(/line 2: api.image .*\n.*line 4: jobs.image /);
    for (const key of ['api', 'api.image', 'api.image.tag', '.api.image']) expectEdit(blocks('«a|v2»'), { key });
  });

  test.each([
    ['version: «1.10|v2»\n', 'version'],
    ['a.b/c: { version: «a|v2» }\n', '["a.b/c"].version'],
    [`image:\n  tag: «a|v2»\n  digest: «${DIGEST}|""»\n`, 'image'],
    [`image:\n  tag: «a|v2»\n  digest: «${DIGEST}|""»\n`, 'image.tag'],
    ['global: { imageRegistry: r.io }\nimage: { repository: shop, tag: «a|v2» }\n', 'image'],
    ['env: [{ value: r.io/shop:«a|v2» }]\n', 'env[0].value'],
    ['image: "«|r.io/shop:v2»"\n', 'image'],
  ])('a key reaches %j', (marked, key) => void expectEdit(marked, { key }));

  test.each(['123456', '0933455', '1234e56', 'e123456', '1.10', '0x1F', '0o17', '1_000', 'no', 'Null', '2026-01-02'])(
    'the tag %s is quoted',
    (tag) => void expectEdit(`image: { repository: r.io/shop, tag: «a|"${tag}"» }`, { image: `r.io/shop:${tag}` }),
  );

  test('any tag reads back as the same string under YAML 1.1 and 1.2, and is the next previous', () => {
    const tags = fc.stringMatching(/^[0-9abexon_][0-9abexon_.-]{0,6}$/);
    const olds = fc.constantFrom('', '~', '""', "'a'", '1.10', 'a # note', '&t a', '!!str 1', '>-\n    a');
    const property = fc.property(tags, olds, (tag, old) => {
      const image = `r.io/shop:${tag}`;
      const { bytes } = set(`image:\n  tag: ${old}\n  repository: r.io/shop\n`, { image });
      for (const version of ['1.1', '1.2']) expect(parse(bytes.toString(), { version }).image.tag).toBe(tag);
      expect(set(bytes, { image })).toMatchObject({ bytes, previous: image });
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('anchors', () => {
  test.each([
    'api: { image: &it { repository: r.io/shop, tag: «a|v2» } }\njobs: { image: *it }\n',
    'api: { image: &it { repository: r.io/shop«|, tag: v2» } }\njobs: { image: { <<: *it, pull: Always } }\n',
    'api: { repository: r.io/shop, tag: &t «a|v2» }\njobs: { repository: r.io/shop, tag: *t }\n',
    'x-ours: &it r.io/shop:«a|v2»\ncontainers: [{ image: *it }]\n',
    'a: &t one\nb: *t\nimage: { repository: r.io/shop, tag: &t «a|v2» }\n',
  ])('uses of the same image follow their anchor: %j', (marked) => void expectEdit(marked));

  test.each([
    ['image: { repository: r.io/shop, tag: &t a }\ndb: { repository: redis, tag: *t }\n', /:2: .*change db.tag/],
    ['image: { repository: r.io/shop, tag: &t a }\nschema: *t\n', /:2: .*change schema.*Replace \*t/],
    ['image: &it { repository: r.io/shop, tag: a }\ndb: { <<: *it, repository: redis }\n', /:2: .*change db.tag/],
    ['image: &it { repository: r.io/shop }\ndb: { <<: *it, repository: redis }\n', /:2: .*change db/],
    ['image: &it r.io/shop:a\nlastGood: *it\n', /:2: .*change lastGood/],
    ['version: &t a\nimage: { repository: r.io/shop, tag: *t }\n', /:1: .*set key \(--key\) to version/],
  ])('nothing else changes unasked: %j', (text, message) => {
    expect(refusal(text)).toMatch(message);
  });

  test('a key may pick the anchor, but not an alias of it', () => {
    const text = (tag) => `version: &t ${tag}\nimage: { repository: r.io/shop, tag: *t }\n`;
    expectEdit(text('«a|v2»'), { key: 'version' });
    expect(refusal(text('a'), { key: 'image' })).toMatch(/:2: image.tag takes its value from line 1/);
    const untagged = 'api: { image: &it { repository: r.io/shop } }\njobs: { image: *it }\n';
    expect(refusal(untagged, { key: 'jobs' })).toMatch(/:2: jobs.image takes its value from line 1/);
  });

  test('an override of a merged tag is a place of its own', () => {
    expectEdit('api: &it { repository: r.io/shop, tag: a }\njobs: { <<: *it, tag: «b|v2» }\n', { key: 'jobs' });
  });
});

describe('refusals', () => {
  const doubling = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]\n`).join('');

  test.each([
    ['no match', 'a: 1\nimage: redis:7\n', /^app.yaml:2: no image has the repository r.io\/shop.*\n.*line 2: image/],
    ['an empty file', '', /^app.yaml:1: .*names no images/],
    ['a duplicate key', 'image: r.io/shop:a\nimage: r.io/shop:b\n', /^app.yaml:2: duplicate key "image".*line 1/],
    ['a fault in another document', 'image: r.io/shop:a\n---\na: b: c\n', /^app.yaml:3: malformed YAML/],
    ['bare CRs', 'a: 1\rimage: r.io/shop:a\r', /^app.yaml:1: .*bare CR/],
    ['a non-breaking space', 'a: 1\nb:\u00A02\nimage: r.io/shop:a\n', /^app.yaml:2: .*non-breaking space/],
    ['a code fence', '```yaml\nimage: r.io/shop:a\n```\n', /^app.yaml:1: .*code fence/],
    ['tabs', 'a:\n\timage: r.io/shop:a\n', /^app.yaml:2: malformed YAML/],
    ['a template value', 'a: 1\nimage: {{ .Values.image }}\n', /^app.yaml:2: this is a template/],
    [
      'a template directive',
      '{{- if .Values.on }}\nimage: r.io/shop:a\n{{- end }}\n',
      /^app.yaml:1: this is a template/,
    ],
    ['quotes in a quoted template', 'name: "{{ include "name" . }}"\n', /^app.yaml:1: this is a template/],
    ['a quoted template', 'image: "r.io/shop:{{ .Values.tag }}"\n', /A template cannot be edited/],
    ['a templated tag', 'repository: r.io/shop\ntag: "{{ .Chart.AppVersion }}"', /^app.yaml:2: this is a template/],
    ['Latin-1', Buffer.from('image: r.io/shop:a\n# café\n', 'latin1'), /^app.yaml:2: this is not UTF-8/],
    ['UTF-16', Buffer.from('image: r.io/shop:a\n', 'utf16le'), /^app.yaml:1: this is not UTF-8/],
    ['an undefined alias', 'image: r.io/shop:a\nb: *b\n', /^app.yaml:2: \*b has no anchor/],
    ['a cycle', 'a: &a [*a]\n', /\*a has no anchor/],
    ['runaway aliases', `a0: &a0 x\n${doubling}`, /aliases expand past the limit/],
    ['deep nesting', '['.repeat(100_000), /nested past the limit/],
    ['a huge file', Buffer.alloc(MAX_MANIFEST_BYTES + 1, 'a'), /past the limit of 16 MiB/],
    ['a tag of another type', 'repository: r.io/shop\ntag: !!binary YQ==\n', /^app.yaml:2: tag cannot be edited/],
  ])('%s', (_, text, message) => {
    expect(refusal(text)).toMatch(message);
  });

  test.each([
    [{ key: 'db.image' }, /no image at db.image has the repository/],
    [{ key: 'db.image.tag' }, /no image at db.image.tag has the repository/],
    [{ key: 'api.image' }, /no image or tag at api.image/],
    [{ key: 'db[x]' }, /is not a key/],
    [{ image: 'r.io/shop' }, /has no tag/],
    [{ image: 'r.io/Shop:a' }, /is not an image reference/],
  ])('%j', (options, message) => {
    expect(refusal('db:\n  image: { repository: redis, tag: a }\n', options)).toMatch(message);
  });

  test('a damaged manifest is edited repeatably or refused, and never crashes', () => {
    const text = `${workload('web', 'a')}---\nimages:\n- &e\n  name: r.io/shop\n  digest: ${DIGEST}\nx: { <<: *e }\n`;
    const damage = fc.tuple(fc.nat(text.length), fc.nat(12), fc.constantFrom('', '\r', '---\n', ...'\n :-#&*?!|>"{[,'));
    const property = fc.property(fc.array(damage, { maxLength: 3 }), (damages) => {
      const damaged = damages.reduce((it, [at, cut, put]) => it.slice(0, at) + put + it.slice(at + cut), text);
      let bytes;
      try {
        ({ bytes } = set(damaged, { key: '*' }));
      } catch (error) {
        return error instanceof InputError;
      }
      return set(bytes, { key: '*' }).bytes.equals(bytes);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
