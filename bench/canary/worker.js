import { compare } from './compare.js';

process.once('message', (jobs) => process.send(jobs.map(compare), () => process.exit()));
