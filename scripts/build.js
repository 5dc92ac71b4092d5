import { chmod, copyFile, cp, rm, writeFile } from 'node:fs/promises';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import * as vite from 'vite';

// npm runs this after an install, which is how a git URL gets built. Our own install builds next anyway.
if (process.env.BELAY_BUILD_FOLLOWS) process.exit();

process.chdir(`${import.meta.dirname}/..`);
await rm('dist', { recursive: true, force: true });

// Every asset is a file of its own, since the page's content security policy allows nothing inline.
const dashboard = vite.build({
  root: 'dashboard',
  logLevel: 'warn',
  build: { outDir: '../dist/dashboard', emptyOutDir: true, assetsInlineLimit: 0, reportCompressedSize: false },
});

// Split, so that a client command loads nothing of the supervisor.
await build({
  entryPoints: {
    belay: 'cli/belay.ts',
    agent: 'main/agent.ts',
    evals: 'main/evals.ts',
    'manifest-thread': 'main/manifest-thread.ts',
    'json-schema': 'domain/json-schema.ts',
  },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  packages: 'external',
  logLevel: 'warning',
});
await chmod('dist/belay.js', 0o755);
await writeFile(
  'dist/belay.schema.json',
  JSON.stringify((await import('../dist/json-schema.js')).jsonSchema(), null, 2),
);
await copyFile('policies/shipped.yaml', 'dist/shipped.yaml');
await cp('evals/scenarios', 'dist/scenarios', { recursive: true });

// Bundling workflows at start would cost every `belay up` over a second.
for (const [name, entry] of Object.entries({
  workflows: 'workflows/index.ts',
  'eval-workflows': 'evals/workflows.ts',
})) {
  const { code } = await bundleWorkflowCode({
    workflowsPath: `${process.cwd()}/${entry}`,
    logger: new DefaultLogger('ERROR'),
  });
  await writeFile(`dist/${name}.js`, code);
}
await dashboard;
