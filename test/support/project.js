// A team's setup in a scratch folder: a real repository, two environments that are files, and Belay beside them.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { descendantsOf, eventually, isAlive } from './processes.js';

export const BELAY = join(import.meta.dirname, '../../dist/belay.js');
export const IMAGE = 'registry.example.com/shop';

/** A test's Belay ends before optimising its code could pay. Benchmarks run it as users do. */
const SHORT_LIVED = ['--no-opt', '--single-threaded-gc'];

/** Each script first sources a hook, by which a test makes the world misbehave. */
const scripts = (world) => {
  const script = (name, body) =>
    `#!/bin/sh\nW='${world}'\n[ ! -f "$W/${name}.hook" ] || . "$W/${name}.hook"\n${body}\n`;
  return {
    'ci.sh': script('ci', 'test ! -f BROKEN'),
    'version.sh': script('version', 'cat "$W/$BELAY_ENVIRONMENT" 2>/dev/null || true'),
    'deploy.sh': script(
      'deploy',
      'echo "$BELAY_SHA" > "$W/$BELAY_ENVIRONMENT"\necho "$BELAY_ENVIRONMENT $BELAY_SHA" >> "$W/deploys"',
    ),
    'smoke.sh': script(
      'smoke',
      `mkdir -p reports
{ echo '<testsuite name="shop">'
  for name in cart checkout search; do
    if grep -qsx "$name" FAILS "FAILS.$BELAY_ENVIRONMENT" || [ "$name" = "$FAIL" ]; then
      echo "<testcase name='$name'><failure message='expected 200'/></testcase>"
    else echo "<testcase name='$name'/>"; fi
  done
  echo '</testsuite>'; } > reports/smoke.xml
! grep -q failure reports/smoke.xml`,
    ),
  };
};

export const environment = (name, more = {}) => ({
  name,
  manifest: { path: `deploy/${name}.yaml` },
  smoke: { run: './smoke.sh', junit: 'reports/*.xml' },
  ...more,
  target: { kind: 'command', deploy: './deploy.sh', version: './version.sh', ...more.target },
});

export class Project {
  env = {};
  /** How `belay up` is started. */
  launcher = [process.execPath, ...(process.env.VITEST ? SHORT_LIVED : []), BELAY];

  /** `settings` and `service` are laid over a config for on-rails with no record asked for. */
  constructor({ settings = {}, service = {}, policy, files = {}, live = true, ownTemporal = false } = {}) {
    this.root = mkdtempSync(join(tmpdir(), 'belay-test-'));
    const address = !ownTemporal && process.env.BELAY_TEST_TEMPORAL;
    this.temporal = address ? { address, queue: basename(this.root) } : undefined;
    [this.folder, this.world, this.clone, this.origin] = ['belay', 'world', 'clone', 'shop.git'].map((name) =>
      join(this.root, name),
    );
    for (const folder of [this.folder, this.world, this.clone]) mkdirSync(folder);
    this.git('init', '-q', '--bare', '-b', 'main', this.origin);
    this.git('init', '-q', '-b', 'main');
    this.git('remote', 'add', 'origin', this.origin);
    const manifest = `image: ${IMAGE}:initial # the shop\n`;
    this.first = this.commit(
      { ...scripts(this.world), 'deploy/staging.yaml': manifest, 'deploy/production.yaml': manifest, ...files },
      'Open the shop',
    );
    this.git('push', '-q', 'origin', 'main');
    if (live) for (const name of ['staging', 'production']) this.setRunning(name, this.first);
    this.configure({ settings, service, policy });
  }

  configure({ settings = {}, service = {}, policy }) {
    const shop = {
      repository: { url: '../shop.git', poll: '100ms' },
      ci: { run: './ci.sh' },
      image: `${IMAGE}:{sha}`,
      environments: [environment('staging'), environment('production')],
      ...service,
      deadlines: { outage: '1s', rollout: '1s', settle: '100ms', ...service.deadlines },
    };
    const trust = {
      'on-rails': { releases: 0 },
      afk: { releases: settings.trust ? 299 : 0 },
      attention: 0,
      ...settings.trust,
    };
    writeFileSync(
      join(this.folder, 'belay.yaml'),
      stringify({ autonomy: 'on-rails', temporal: this.temporal, services: { shop }, ...settings, trust }),
    );
    if (policy) writeFileSync(join(this.folder, 'policy.yaml'), stringify(policy));
  }

  git(...args) {
    const identity = ['-c', 'user.name=A Developer', '-c', 'user.email=dev@example.com', '-c', 'commit.gpgsign=false'];
    return execFileSync('git', [...identity, ...args], { cwd: this.clone, encoding: 'utf8', stdio: 'pipe' }).trim();
  }

  /** A file whose content is null is removed. */
  commit(files, title) {
    for (const [name, content] of Object.entries(files)) {
      const path = join(this.clone, name);
      mkdirSync(dirname(path), { recursive: true });
      if (content === null) rmSync(path);
      else writeFileSync(path, content, { mode: name.endsWith('.sh') ? 0o755 : 0o644 });
    }
    this.git('add', '-A');
    this.git('commit', '-q', '--allow-empty', '-m', title);
    return this.git('rev-parse', 'HEAD');
  }

  merge(files = { 'app.txt': String(Math.random()) }, title = 'Improve the shop') {
    this.commit(files, title);
    for (let attempt = 0; ; attempt++) {
      this.git('pull', '-q', '--rebase', 'origin', 'main');
      try {
        this.git('push', '-q', 'origin', 'main');
        return this.git('rev-parse', 'HEAD');
      } catch (error) {
        // Belay may have pushed a manifest in between.
        if (attempt === 5) throw error;
      }
    }
  }

  onBranch = (path) => this.git('--git-dir', this.origin, 'show', `main:${path}`);
  inWorld = (name) => join(this.world, name);
  read = (name) => (existsSync(this.inWorld(name)) ? readFileSync(this.inWorld(name), 'utf8').trim() : '');
  write = (name, text = '') => writeFileSync(this.inWorld(name), text);
  running = (name) => this.read(name);
  setRunning = (name, sha) => this.write(name, `${sha}\n`);
  deploys = () => this.read('deploys').split('\n').filter(Boolean);
  hook = (script, body = '') => this.write(`${script}.hook`, `${body}\n`);

  /** Makes the next run of a script stop half-way until `go` is called. */
  pauseAt(script, condition = 'true', first = ':') {
    rmSync(this.inWorld('go'), { force: true });
    rmSync(this.inWorld('reached'), { force: true });
    this.hook(
      script,
      `if [ ! -f "$W/go" ] && ${condition}; then ${first}; echo x >> "$W/reached"; until [ -f "$W/go" ]; do sleep 0.02; done; fi`,
    );
    return { reached: () => eventually(`${script} to start`, () => this.read('reached')), go: () => this.write('go') };
  }

  /** Runs the CLI. Never throws for an exit code. */
  belay(...args) {
    return new Promise((resolve) => {
      const options = { cwd: this.folder, env: { ...process.env, ...this.env }, maxBuffer: 1 << 26 };
      execFile(process.execPath, [BELAY, ...args], options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  }

  async json(...args) {
    const { stdout, stderr } = await this.belay(...args, '--json');
    if (!stdout) throw new Error(`belay ${args.join(' ')}: ${stderr}`);
    return JSON.parse(stdout);
  }

  async api(path, body) {
    const token = readFileSync(join(this.folder, '.belay/token'), 'utf8').trim();
    const request = {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    };
    return (await fetch(`${this.url}/api${path}`, request)).json();
  }

  runOf = (sha, status, timeoutMs) =>
    eventually(
      `a run of ${sha} that is ${status ?? 'anything'}`,
      async () =>
        (await this.api('/runs')).find(
          (run) => run.sha === sha && (!status || run.status === status || (status === 'ended' && run.endedAt)),
        ),
      timeoutMs,
    );
  ended = (sha, timeoutMs) => this.runOf(sha, 'ended', timeoutMs);
  approval = () => eventually('an approval', async () => (await this.api('/approvals'))[0]);

  /** Approves whatever is asked until the commit's newest run ends. */
  async approveAll(sha) {
    const asked = [];
    const run = await eventually(`the run of ${sha} to end`, async () => {
      for (const approval of await this.api('/approvals'))
        asked.push(await this.api(`/approvals/${approval.id}/approve`, {}));
      const newest = (await this.api('/runs')).find((each) => each.sha === sha);
      return newest?.endedAt && newest;
    });
    return { ...run, rules: asked.map(({ reasons }) => reasons.map(({ rule }) => rule)) };
  }

  async up(...args) {
    const [program, ...rest] = [...this.launcher, 'up', ...args];
    const child = spawn(program, rest, {
      cwd: this.folder,
      env: { ...process.env, ...this.env },
    });
    this.supervisor = child;
    this.exited = once(child, 'exit');
    this.console = '';
    await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (chunk) => {
          this.console += chunk;
          this.url = /ready at (\S+)/.exec(this.console)?.[1];
          if (this.url) resolve();
        });
      }
      child.on('close', () => reject(new Error(`belay up ended: ${this.console}`)));
    });
    return this;
  }

  processes = () => descendantsOf(this.supervisor.pid);
  agentPid = () =>
    this.processes().find(({ argv }) => argv[0] === process.execPath && argv[1]?.endsWith('agent.js'))?.pid;
  temporalPid = () =>
    this.processes().find(({ argv }) => argv[0].endsWith('temporal') && argv.includes('start-dev'))?.pid;

  async down(signal = 'SIGTERM') {
    const isRunning = this.supervisor && (this.supervisor.exitCode ?? this.supervisor.signalCode) === null;
    const started = isRunning && signal === 'SIGKILL' ? this.processes() : [];
    this.supervisor?.kill(signal);
    await this.exited;
    // They outlive a killed supervisor by a moment, in which a paused script could be let go.
    await eventually('its processes to go', () => !started.some(({ pid }) => isAlive(pid)));
  }

  async remove() {
    await this.down();
    rmSync(this.root, { recursive: true, force: true });
  }
}
