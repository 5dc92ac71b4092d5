import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { findTemporal } from '../../main/temporal-program.ts';
import { eventually } from '../support/processes.js';
import { environment } from '../support/project.js';
import { findProgram, freePort } from '../support/servers.js';
import { describeWith, start } from '../support/start.js';

const describeWithPrometheus = await describeWith(() =>
  Promise.all([findProgram('prometheus'), findTemporal(() => {})]),
);

async function end(child) {
  if (child?.kill('SIGKILL')) await once(child, 'exit');
}

/** Two real servers under real traffic, and a real Prometheus scraping them. */
async function watchedShop(deadline = '100s') {
  const ports = { stable: await freePort(), canary: await freePort(), prometheus: await freePort() };
  const url = `http://127.0.0.1:${ports.prometheus}`;
  const prometheus = {
    url,
    requests: 'requests_total{job="{track}"}',
    errors: 'requests_total{job="{track}",code=~"5.."}',
    latency: 'latency_bucket{job="{track}"}',
  };
  const canary = { prometheus, steps: [25, 50], every: '250ms', bake: '4s', deadline };
  const target = { shift: 'echo "$BELAY_WEIGHT" >> "$WEIGHTS"', env: ['WEIGHTS'] };
  const children = {};
  const project = await start((scratch) => ({
    env: { WEIGHTS: scratch.inWorld('weights') },
    service: { environments: [environment('production', { canary, target })] },
  }));

  async function serve(track, failing = 0, delayMs = 0) {
    await end(children[track]);
    children[track] = fork(join(import.meta.dirname, '../support/served-shop.js'), [ports[track], failing, delayMs]);
    await once(children[track], 'message');
  }
  async function startPrometheus() {
    const jobs = ['stable', 'canary'].map((job_name) => ({
      job_name,
      static_configs: [{ targets: [`127.0.0.1:${ports[job_name]}`] }],
    }));
    writeFileSync(
      project.inWorld('prometheus.yml'),
      JSON.stringify({ global: { scrape_interval: '200ms', scrape_timeout: '200ms' }, scrape_configs: jobs }),
    );
    const flags = [
      `--config.file=${project.inWorld('prometheus.yml')}`,
      `--storage.tsdb.path=${project.inWorld('tsdb')}`,
      `--web.listen-address=127.0.0.1:${ports.prometheus}`,
    ];
    children.prometheus = spawn(await findProgram('prometheus'), flags, { stdio: 'ignore' });
    await eventually('Prometheus', () =>
      fetch(`${url}/api/v1/query?query=latency_bucket`)
        .then((answer) => answer.json())
        .then(
          ({ data }) => data.result.length > 0,
          () => false,
        ),
    );
  }
  const weights = () => project.read('weights').split('\n').filter(Boolean).map(Number);
  const traffic = setInterval(() => {
    const weight = weights().at(-1) ?? 0;
    for (let each = 0; each < 6; each++)
      get(`http://127.0.0.1:${ports[Math.random() * 100 < weight ? 'canary' : 'stable']}`, (answer) =>
        answer.resume(),
      ).on('error', () => {});
  }, 20);
  onTestFinished(async () => {
    clearInterval(traffic);
    await Promise.all(Object.values(children).map(end));
  });
  await serve('stable', 0.002);
  await serve('canary');
  await startPrometheus();
  return { project, weights, serve, startPrometheus, stopPrometheus: () => end(children.prometheus) };
}

describeWithPrometheus('a canary watched by a real Prometheus', { timeout: 150_000 }, () => {
  test('a good one is promoted through a counter reset and an outage; a failing one is withdrawn', async () => {
    const { project, weights, serve, startPrometheus, stopPrometheus } = await watchedShop();
    const good = project.merge();
    await eventually('the canary', () => weights().length > 0);
    await setTimeout(700);
    await serve('stable', 0.002);
    await stopPrometheus();
    await setTimeout(4500);
    // It has had time to bake, but nothing is promoted blind.
    expect(project.running('production')).toBe(project.first);
    expect(weights().at(-1)).toBe(25);
    await startPrometheus();
    expect(await project.ended(good, 100_000)).toMatchObject({ status: 'released' });
    expect(weights().at(-1)).toBe(0);

    await serve('canary', 0.7);
    const { status, reason } = await project.ended(project.merge());
    expect({ status, reason }).toMatchObject({
      status: 'rolled-back',
      reason: expect.stringMatching(/\d+ of \d+ canary requests failed \([67]\d/),
    });
    expect([project.running('production'), weights().at(-1)]).toEqual([good, 0]);
  });

  // Telling it from a cold start takes minutes, which the judge's own tests and the benchmark can afford.
  test('one that is only slower is not promoted', async () => {
    const { project, weights, serve } = await watchedShop('10s');
    await serve('canary', 0, 300);
    project.merge();
    expect((await project.approval()).evidence.join()).toContain('were slow (100%)');
    expect([project.running('production'), weights().at(-1)]).toEqual([project.first, 0]);
  });
});
