import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Secrets } from '../../activities/commands/secrets.ts';

function filtered(secret, chunks) {
  const secrets = new Secrets();
  secrets.add(secret);
  let output = '';
  const filter = secrets.stream((text) => {
    output += text;
  });
  for (const chunk of chunks) filter.write(chunk);
  filter.end();
  return output;
}

test('a secret is redacted wherever the stream is cut', () => {
  const secret = fc.string({ unit: 'grapheme', maxLength: 20 }).map((text) => `key(${text.replace(/\s/g, '')})é`);
  fc.assert(
    fc.property(secret, fc.constantFrom(0, 5, 65_530, 70_000), fc.nat(40), (secret, lead, offset) => {
      const bytes = Buffer.from(`${'.'.repeat(lead)}${secret} after\n`);
      expect(filtered(secret, [bytes.subarray(0, lead + offset), bytes.subarray(lead + offset)])).toBe(
        `${'.'.repeat(lead)}[redacted] after\n`,
      );
    }),
    { seed: 1 },
  );
});

test('so are its encodings, and each line of a key', () => {
  const secret = 'first line/of a key\nsecond line';
  const shown = [secret, encodeURIComponent(secret), btoa(secret), JSON.stringify(secret)].join('\n');
  expect(filtered(secret, [Buffer.from(shown)])).not.toMatch(/first|second|Zmlyc3Q/);
});

test('and one that is partly coloured', () => {
  expect(filtered('s3cr3t-token', [Buffer.from('bad s3cr3t-\u001b[31mtoken\u001b[0m\n')])).toBe('bad [redacted]\n');
});
