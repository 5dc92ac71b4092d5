// The log of an Actions job, on either forge. It may be of any size, and only its end says why the job failed.
import { HttpError } from '../http.ts';

const MOST_KEPT = 256 * 1024;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z /gm;

/** Whole lines only, since half a secret would not be recognised. */
export async function jobLog(url: string, headers: Record<string, string>, signal: AbortSignal): Promise<string> {
  const { ok, status, body } = await fetch(url, { headers, signal, redirect: 'error' });
  if (!ok) {
    await body?.cancel();
    throw new HttpError(`it answered ${status}`, status);
  }
  let end = '';
  let isCut = false;
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    isCut ||= end.length + text.length > MOST_KEPT;
    end = (end + text).slice(-MOST_KEPT);
  }
  const lines = end.replace(TIMESTAMP, '').split('\n');
  // What follows is the runner tidying up.
  const lastError = lines.findLastIndex((line) => line.startsWith('##[error]'));
  return lines.slice(isCut ? 1 : 0, lastError < 0 ? undefined : lastError + 1).join('\n');
}
