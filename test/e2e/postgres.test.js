import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { findTemporal } from '../../main/temporal-program.ts';
import { startTemporal } from '../../main/temporal-server.ts';
import { openPostgresLedger } from '../../supervisor/ledger/postgres.ts';
import { behavesAsALedger } from '../support/ledger-suite.js';
import { findPostgres, startPostgres } from '../support/postgres.js';
import { eventually, isAlive } from '../support/processes.js';
import { BELAY } from '../support/project.js';
import { describeWith, scratchProject } from '../support/start.js';

const describeWithPostgres = await describeWith(() => Promise.all([findPostgres(), findTemporal(() => {})]));

describeWithPostgres('the ledger on a real Postgres', () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres(await findPostgres());
  });
  afterAll(() => postgres?.stop());

  behavesAsALedger(async () => {
    const url = await postgres.newDatabase();
    return () => openPostgresLedger(url, { onStandby() {}, onLost() {} });
  });

  /** A Temporal cluster of the team's own, behind TLS that demands a client certificate. */
  async function ownTemporal(project) {
    const server = await startTemporal({ program: await findTemporal(() => {}), stateDir: project.root, report() {} });
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(project.root, name));
    const extensions = ['subjectAltName=DNS:localhost', 'basicConstraints=CA:FALSE'].flatMap((extension) => [
      '-addext',
      extension,
    ]);
    await execa('openssl', [
      ...'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost'.split(' '),
      ...extensions,
      '-out',
      cert,
      '-keyout',
      key,
    ]);
    const pair = { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
    const front = createServer(
      { ...pair, ca: pair.cert, requestCert: true, ALPNProtocols: ['h2'], noDelay: true },
      (socket) => {
        const inner = connect({ host: '127.0.0.1', port: server.address.split(':')[1], noDelay: true }).on(
          'error',
          () => socket.destroy(),
        );
        socket
          .on('error', () => inner.destroy())
          .pipe(inner)
          .pipe(socket);
      },
    ).listen(0, '127.0.0.1');
    await once(front, 'listening');
    onTestFinished(() => server.stop().then(() => void front.close()));
    return { pair, temporal: { address: `localhost:${front.address().port}`, tls: { ca: cert, cert, key } } };
  }

  test('the active supervisor is killed in mid-release, and the standby finishes it with no second deploy', {
    timeout: 120_000,
  }, async () => {
    const active = scratchProject();
    const { temporal, pair } = await ownTemporal(active);
    active.configure({ settings: { autonomy: 'hitl', ledger: await postgres.newDatabase(), temporal, agents: 0 } });
    const env = {
      TEMPORAL_ADDRESS: temporal.address,
      TEMPORAL_TLS_SERVER_CA_CERT_DATA: pair.cert,
      TEMPORAL_TLS_CLIENT_CERT_DATA: pair.cert,
      TEMPORAL_TLS_CLIENT_KEY_DATA: pair.key,
    };
    const agents = [1, 2].map(() => spawn(process.execPath, [BELAY, 'agent'], { env, stdio: 'ignore' }));
    onTestFinished(() => void agents.map((agent) => agent.kill('SIGKILL')));
    await active.up();

    // As on another machine: the same config and nothing else.
    const standby = scratchProject();
    standby.folder = join(active.root, 'standby');
    mkdirSync(standby.folder);
    copyFileSync(join(active.folder, 'belay.yaml'), join(standby.folder, 'belay.yaml'));
    const takenOver = standby.up();
    await eventually('the standby', () => standby.console.includes('Standing by'));

    const deploy = active.pauseAt(
      'deploy',
      '[ "$BELAY_ENVIRONMENT" = production ]',
      'echo "$BELAY_SHA" > "$W/production"',
    );
    const sha = active.merge();
    for (const _leg of ['staging', 'production'])
      await active.api(`/approvals/${(await active.approval()).id}/approve`, {});
    await deploy.reached();
    await active.down('SIGKILL');
    await takenOver;

    expect(await standby.ended(sha)).toMatchObject({ status: 'released' });
    expect([active.deploys(), active.read('reached')]).toEqual([[`staging ${sha}`], 'x']);
    expect(await standby.json('audit', 'verify')).toMatchObject({ ok: true });
  });

  test('one that loses its lock stops its own commands, well before another could start', async () => {
    const url = await postgres.newDatabase();
    const project = await scratchProject({ settings: { ledger: url } }).up();
    const ci = project.pauseAt('ci');
    project.merge();
    await ci.reached();
    expect(await project.json('doctor')).toContainEqual({
      what: 'ledger',
      ok: true,
      says: expect.stringContaining('Postgres'),
    });
    const started = project.processes().map(({ pid }) => pid);
    await postgres.query(
      url,
      'select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()',
    );
    await eventually('its processes to go', () => !started.some(isAlive), 4000);
    expect(project.console).toContain('lock is lost');

    // As after pg_restore.
    expect(await project.json('restore')).toMatchObject({ ok: true });
    const { rows } = await postgres.query(url, "select kind, key from documents where body like '%from a backup%'");
    expect(rows).toContainEqual({ kind: 'standing', key: 'shop' });
    expect(rows.map(({ kind }) => kind)).toContain('halt');
  });
});
