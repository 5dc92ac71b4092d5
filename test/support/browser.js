import { chromium } from 'playwright-core';
import { onPath } from './servers.js';

export async function findChromium() {
  const found = ['chromium', 'chromium-browser', 'google-chrome'].map(onPath).find(Boolean);
  if (!found) throw new Error('chromium is not on PATH');
  return found;
}

export const launchBrowser = async () =>
  chromium.launch({ executablePath: await findChromium(), args: ['--disable-gpu', '--disable-quic'] });
