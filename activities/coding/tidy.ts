// Each session leaves a draft in Belay's copy of the repository, and no branch holds it.
import type { Mirror } from '../git/mirror.ts';

const KEPT = 'refs/kept/';

/** Drops whatever neither a branch nor `keep` leads to. The last day's is spared, so a run may be under way. */
export async function dropDrafts(mirror: Mirror, keep: string[], signal: AbortSignal): Promise<void> {
  await mirror.writers.run(async () => {
    const before = await mirror.text(['for-each-ref', '--format=%(refname:strip=2)', KEPT], { signal });
    const found = await mirror.text(['cat-file', '--batch-check'], { signal, input: keep.join('\n') });
    const wanted = new Set(found.match(/^\w+(?= commit )/gm));
    const changes = [
      ...before.split('\n').flatMap((sha) => (sha && !wanted.has(sha) ? `delete ${KEPT}${sha}\n` : [])),
      ...[...wanted].map((sha) => `update ${KEPT}${sha} ${sha}\n`),
    ];
    await mirror.git(['update-ref', '--stdin'], { signal, input: changes.join('') });
  }, signal);
  // Packing refs would take locks that a fetch may want.
  await mirror.git(['-c', 'gc.packRefs=false', 'gc', '--quiet', '--prune=1.day.ago'], { signal });
}
