import type { ChangeView, ManifestDiff, RunDetail } from '../../domain/run-detail.ts';
import { count, short } from '../../domain/text.ts';
import { runPath } from '../../domain/views.ts';
import { useView } from '../data/use-view.ts';
import { Empty, Loaded, Panel, useFirst } from '../parts/layout.tsx';
import { Badge, Outside, Sha } from '../parts/text.tsx';

export function Change({ change: { base, totals, pullRequests, ...change } }: { change: ChangeView }) {
  const [commits, moreCommits] = useFirst(change.commits, 8);
  const [files, moreFiles] = useFirst(change.files, 12);
  const size = `${count(totals.commits, 'commit')}, ${count(totals.files, 'file')}`;
  return (
    <Panel title="The change" aside={base ? `${size} since ${short(base)}` : size}>
      <ul className="list">
        {pullRequests.map(({ number, title, url }) => (
          <li key={number}>
            <Outside url={url}>
              #{number} {title}
            </Outside>
          </li>
        ))}
        {commits.map(({ sha, title, author }) => (
          <li key={sha}>
            <Sha sha={sha} /> {title} <span className="muted">· {author}</span>
          </li>
        ))}
      </ul>
      {moreCommits}
      <ul className="list">
        {files.map(({ path, flag }) => (
          <li key={path}>
            <code>{path}</code> {flag && <Badge tone="waiting">{flag}</Badge>}
          </li>
        ))}
      </ul>
      {moreFiles}
    </Panel>
  );
}

function Diff({ environment, path, diff }: ManifestDiff) {
  const lines = diff.trimEnd().split('\n');
  const hunks = lines.slice(lines.findIndex((line) => line.startsWith('@@')) + 1);
  return (
    <figure className="diff">
      <figcaption>
        {environment} <code className="muted">{path}</code>
      </figcaption>
      <pre>
        {[...hunks.entries()].map(([index, line]) => (
          <span key={index} className={line.startsWith('+') ? 'added' : line.startsWith('-') ? 'removed' : undefined}>
            {line}
          </span>
        ))}
      </pre>
    </figure>
  );
}

export function Manifests({ run }: { run: RunDetail }) {
  const view = useView<ManifestDiff[]>(`${runPath(run.id)}/manifests`, { version: run.manifestEdits.length });
  return (
    <Panel title="Manifest diff">
      <Loaded view={view}>
        {(diffs) =>
          diffs.length === 0 ? (
            <Empty>No commit of this run’s was found on the branch.</Empty>
          ) : (
            [...diffs.entries()].map(([index, diff]) => <Diff key={index} {...diff} />)
          )
        }
      </Loaded>
    </Panel>
  );
}
