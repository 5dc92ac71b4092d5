import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatImage, parseImage, sameRepository } from '../../domain/image.ts';

const digest = `sha256:${'ab'.repeat(32)}`;

test.each([
  ['shop', { repository: 'shop' }],
  ['shop:1.10', { repository: 'shop', tag: '1.10' }],
  ['localhost:5000/team/app', { repository: 'localhost:5000/team/app' }],
  ['localhost:5000/team/app:5000', { repository: 'localhost:5000/team/app', tag: '5000' }],
  ['[::1]:5000/app:v1', { repository: '[::1]:5000/app', tag: 'v1' }],
  ['Registry/a__b/c--d', { repository: 'Registry/a__b/c--d' }],
  [`app@${digest}`, { repository: 'app', digest }],
  [`app:v1@${digest}`, { repository: 'app', tag: 'v1', digest }],
])('reads %s', (reference, expected) => {
  expect(parseImage(reference)).toStrictEqual(expected);
});

test.each([
  '',
  'Shop',
  'a.io/Shop',
  'shop:',
  'shop:-1',
  'shop:1+2',
  'shop:1\n',
  '/shop',
  'a//b',
  'https://a.io/shop',
  'a.io:port/shop',
  'shop@sha256:abc',
  `shop@${digest}@${digest}`,
  `shop:${'a'.repeat(129)}`,
  'a'.repeat(256),
])('%j is no reference', (reference) => {
  expect(parseImage(reference)).toBeUndefined();
});

test('Docker Hub has several spellings, and other registries one', () => {
  expect(sameRepository('nginx', 'index.docker.io/library/nginx')).toBe(true);
  expect(sameRepository('team/app', 'docker.io/team/app')).toBe(true);
  expect(sameRepository('team/app', 'ghcr.io/team/app')).toBe(false);
  expect(sameRepository('a.io/app', 'a.io/library/app')).toBe(false);
});

test('whatever parses is written back unchanged', () => {
  const text = fc.string({ unit: fc.constantFrom(...'aB1./:-_@', digest), maxLength: 12 });
  const roundTrips = (reference) => !parseImage(reference) || formatImage(parseImage(reference)) === reference;
  fc.assert(fc.property(text, roundTrips), { seed: 1, numRuns: 2000 });
});
