// Parsing YAML takes about a second a megabyte, and a halt must never wait for that.
import { once } from 'node:events';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import type { Editor } from '../activities/manifest/manifest.ts';
import { setImage } from '../activities/manifest/set-image.ts';
import { InputError, messageOf } from '../domain/errors.ts';
import { built } from './paths.ts';

const QUICK_BYTES = 32 * 1024;

export const editWithoutBlocking: Editor = async (source, request, signal) => {
  if (source.length <= QUICK_BYTES) return setImage(source, request);
  const thread = new Worker(built('manifest-thread.js'), { workerData: { source, request } });
  const [answer] = await once(thread, 'message', { signal }).finally(() => void thread.terminate());
  if (answer.refusal) throw new InputError(answer.refusal);
  return { ...answer, bytes: Buffer.from(answer.bytes) };
};

if (parentPort && workerData?.request) {
  try {
    parentPort.postMessage(setImage(workerData.source, workerData.request));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    parentPort.postMessage({ refusal: messageOf(error) });
  }
}
