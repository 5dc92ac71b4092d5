import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { FAULTS, git } from '../../examples/git.js';
import { describeWithTemporal } from '../support/start.js';

describeWithTemporal('npm start', () => {
  test('shows each chapter ending as it says', { timeout: 300_000 }, async () => {
    const { stdout, stderr, exitCode } = await execa(process.execPath, ['examples/tour.js'], { reject: false });
    expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
    for (const shown of [
      'Welcome, climber',
      'shop is at on-rails',
      'up to the live version',
      'staging is back on',
      '{"total":125}',
      'failed and was withdrawn',
      'was cancelled',
      'intact',
    ]) {
      expect(stdout).toContain(shown);
    }
  });
});

test('a change that you merge yourself has its own fault and no other', async () => {
  const root = mkdtempSync(join(tmpdir(), 'belay-merge-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const clone = join(root, 'shop');
  cpSync('examples/shop', clone, { recursive: true });
  for (const command of ['init -b main', 'add .', 'commit -m Open', 'clone --bare . ../shop.git'])
    git(clone, ...command.split(' '));
  for (const kind of [...Object.keys(FAULTS), 'good']) {
    await execa(process.execPath, ['examples/merge.js', clone, kind]);
    const code = git(join(root, 'shop.git'), 'show', 'main:shop.js');
    const faults = Object.keys(FAULTS).filter((name) => code.includes(FAULTS[name][1]));
    expect(faults).toEqual(kind === 'good' ? [] : [kind]);
  }
});
