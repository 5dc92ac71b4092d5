import { execa } from 'execa';
import { expect, test } from 'vitest';
import { describeWithTemporal } from '../support/start.js';

describeWithTemporal('npm start', () => {
  test('shows each chapter ending as it says', { timeout: 180_000 }, async () => {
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
