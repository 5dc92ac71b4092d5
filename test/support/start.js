import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, onTestFailed, onTestFinished } from 'vitest';
import { findTemporal } from '../../main/temporal-program.ts';
import { passEvals } from './passed-evals.js';
import { Project } from './project.js';

export { passEvals };

/** Outside CI, a suite whose server cannot be had skips and says why. */
export async function describeWith(find) {
  const why = await find().then(
    () => undefined,
    (error) => error.message,
  );
  if (why && process.env.CI) throw new Error(why);
  return why ? (name, suite) => describe.skip(`${name} (skipped: ${why})`, suite) : describe;
}

export const describeWithTemporal = await describeWith(() => findTemporal(() => {}));

export function scratchProject(options) {
  const project = new Project(options);
  Object.assign(project.env, options?.env);
  onTestFailed(() => console.error(project.console));
  onTestFinished(() => project.remove());
  return project;
}

/** `options` may be a function of the project, for settings that name its folders. */
export async function start(options) {
  const project = scratchProject(typeof options === 'function' ? undefined : options);
  if (typeof options === 'function') {
    project.configure(options(project));
    Object.assign(project.env, options(project).env);
  }
  await passEvals(project);
  return project.up();
}

/** A server on loopback that keeps what it is posted, moves on the ladder apart, and refuses it while `down` is set. */
export async function receiver() {
  const box = { received: [], moves: [], down: false };
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!box.down) box[body?.topic === 'trust' ? 'moves' : 'received'].push(body);
    await box.beforeAnswering?.(body);
    response.writeHead(box.down ? 503 : 202).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(box, { url: `http://127.0.0.1:${server.address().port}/hook` });
}
