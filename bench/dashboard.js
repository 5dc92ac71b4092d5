// The dashboard in real Chromium, against a real Belay with a long history.
import { launchBrowser } from '../test/support/browser.js';
import { environment, Project } from '../test/support/project.js';
import { fillHistory } from './history.js';
import { figure, repeat, timed } from './measure.js';

/** Runs `job` on a Belay whose ledger holds `runs` runs from the last month. */
async function withHistory(runs, services, job) {
  const project = new Project();
  const names = Array.from({ length: services }, (_, index) => [`s${index}`, {}]);
  const defaults = {
    repository: { url: '../shop.git', poll: '1h' },
    ci: './ci.sh',
    environments: ['staging', 'production'].map((name) => environment(name, { manifest: undefined })),
  };
  project.configure({ settings: { defaults, services: Object.fromEntries(names) } });
  let browser;
  try {
    await fillHistory(project, runs, services);
    await project.up();
    browser = await launchBrowser();
    return await job(project, browser);
  } finally {
    await browser?.close();
    await project.remove();
  }
}

/** Runs in the page: the time of the frame after `text` first shows in `selector`. */
function painted([selector, text]) {
  window.paintedAt = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(selector)?.textContent.includes(text)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve({ clock: Date.now(), sinceLoad: performance.now() })));
    });
    observer.observe(document, { childList: true, subtree: true, characterData: true });
  });
}

async function inTheBrowser(project, browser) {
  const page = await browser.newPage();
  await page.goto((await project.api('/links', {})).url);
  await page.locator('.services').waitFor();
  await page.addInitScript(painted, ['.services', 'Change number']);
  await (await page.context().newCDPSession(page)).send('Network.setCacheDisabled', { cacheDisabled: true });
  const loads = await repeat(20, async () => {
    await page.reload();
    return (await page.evaluate(() => window.paintedAt)).sinceLoad;
  });
  const events = await repeat(40, async (index) => {
    await page.waitForTimeout(300);
    const [path, text] = index % 2 ? ['/resume', 'hitl staging'] : ['/halt', 'halted'];
    await page.evaluate(painted, ['.services > li', text]);
    const began = Date.now();
    await project.api(path, { scope: { all: true } });
    return (await page.evaluate(() => window.paintedAt)).clock - began;
  });
  return [
    figure('Dashboard at 10,000 runs: first paint of the overview', loads, { target: 500, judged: 0.95 }),
    figure('… an event on screen', events, { target: 200, judged: 0.95 }),
  ];
}

async function duringAnAudit(project) {
  let isVerified = false;
  const verifying = timed(async () => {
    const { ok, problem } = await project.api('/audit');
    if (!ok) throw new Error(problem);
  }).finally(() => {
    isVerified = true;
  });
  const halts = [];
  while (!isVerified) {
    halts.push(await timed(() => project.api('/halt', { scope: { service: 's0' } })));
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  return [
    figure('Verifying a ledger of 100,000 runs', [(await verifying) / 1000], { unit: 's' }),
    figure('… a halt meanwhile', halts, { target: 200, judged: 1 }),
  ];
}

export const dashboard = async () => [
  ...(await withHistory(10_000, 50, inTheBrowser)),
  ...(await withHistory(100_000, 500, duringAnAudit)),
];
