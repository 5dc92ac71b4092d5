// Checks the running shop over HTTP and writes a JUnit report. On a rerun it runs only the tests that Belay lists.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';

const { BELAY_URL, BELAY_TESTS } = process.env;

async function get(path) {
  const response = await fetch(BELAY_URL + path);
  assert.equal(response.status, 200, `${path} answered ${response.status}`);
  return response.json();
}

const tests = {
  'home page': async () => assert.ok((await get('/')).greeting),
  products: async () => assert.ok((await get('/products')).rope),
  search: async () => assert.deepEqual(await get('/search?q=ro'), ['rope']),
  checkout: async () => assert.equal((await get('/checkout?item=rope&item=chalk')).total, 125, 'wrong total'),
  recommendations: async () => assert.ok((await get('/recommendations')).length),
};

const cases = [];
for (const name of BELAY_TESTS ? readFileSync(BELAY_TESTS, 'utf8').trim().split('\n') : Object.keys(tests)) {
  const error = await tests[name]().catch((error) => error);
  console.log(error ? `FAIL ${name}: ${error.message}` : `ok   ${name}`);
  cases.push(`<testcase name="${name}">${error ? `<failure><![CDATA[${error.message}]]></failure>` : ''}</testcase>`);
  if (error) process.exitCode = 1;
}
mkdirSync('reports', { recursive: true });
writeFileSync('reports/smoke.xml', `<testsuite name="smoke">${cases.join('')}</testsuite>`);
