import { expect, onTestFinished, test } from 'vitest';
import { send } from '../../activities/http.ts';
import { serve } from '../support/servers.js';

async function answerTo(answer) {
  const { url, close } = await serve(() => answer);
  onTestFinished(close);
  return send(url, {}, new AbortController().signal);
}

test('an answer is read whole up to the limit, and refused past it', async () => {
  const most = 'x'.repeat(32 * 2 ** 20);
  expect(await answerTo([200, most])).toHaveLength(most.length);
  await expect(answerTo([200, `${most}x`])).rejects.toThrow('longer than the limit of 32 MiB');
});

test('an answer with no body is empty', async () => {
  expect(await answerTo([204, ''])).toBe('');
});
