// The shop's deploy tool: it asks the hosting platform to deploy, shift traffic, cancel, or say what is running.
import { readFileSync } from 'node:fs';

const { BELAY_URL, BELAY_ENVIRONMENT, BELAY_WEIGHT, HOST_TOKEN } = process.env;
const [command] = process.argv.slice(2);

function release() {
  const [, tag] = /tag: "(.*)"/.exec(readFileSync(`deploy/${BELAY_ENVIRONMENT}.yaml`, 'utf8'));
  console.log(`sending ${tag} to ${BELAY_ENVIRONMENT}`);
  const files = ['package.json', 'server.js', 'shop.js'].map((name) => [name, readFileSync(name, 'utf8')]);
  return { tag, weight: Number(BELAY_WEIGHT), files: Object.fromEntries(files) };
}

const response = await fetch(`${BELAY_URL}/.host/${command}`, {
  method: 'POST',
  headers: { authorization: HOST_TOKEN },
  body: JSON.stringify(['deploy', 'shift'].includes(command) ? release() : {}),
});
console.log(await response.text());
process.exit(response.ok ? 0 : 1);
