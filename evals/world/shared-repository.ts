import { join } from 'node:path';
import { BELAY_EMAIL, Branch } from '../../activities/git/branch.ts';
import { git } from '../../activities/git/git.ts';
import { Mirror } from '../../activities/git/mirror.ts';

const BRANCH = 'main';
const REF = `refs/heads/${BRANCH}`;

/** A real git repository with one manifest, where another release gets in just ahead of Belay's first pushes. */
export class SharedRepository extends Mirror {
  readonly source = new Branch(this, BRANCH, (text) => text);
  /** What the other release has added to the manifest. */
  theirs = '';
  private races = 0;
  private created?: Promise<void>;

  constructor(
    folder: string,
    private readonly path: string,
    /** The manifest as it is on the branch. */
    public content: string,
    private readonly racesToLose: number,
  ) {
    super(join(folder, 'origin.git'), folder);
  }

  override async fetch(...wanted: Parameters<Mirror['fetch']>): Promise<void> {
    this.created ??= git(this.url, ['init', '--quiet', '--bare', '--template=']).then(() => this.commit(this.content));
    await this.created;
    return super.fetch(...wanted);
  }

  override async push(...wanted: Parameters<Mirror['push']>): Promise<void> {
    if (this.races++ < this.racesToLose) {
      const line = `# Release ${this.races} of another service\n`;
      this.theirs += line;
      await this.commit(this.content + line, `from ${REF}^0\n`);
    }
    await super.push(...wanted);
    this.content = String(await git(this.url, ['cat-file', 'blob', `${REF}:${this.path}`]));
  }

  private async commit(content: string, parent = ''): Promise<void> {
    const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}\n`;
    const header = `commit ${REF}\ncommitter Belay <${BELAY_EMAIL}> now\n${data('Deploy another service')}${parent}`;
    const input = `${header}M 100644 inline ${this.path}\n${data(content)}`;
    await git(this.url, ['fast-import', '--quiet', '--date-format=now'], { input });
    this.content = content;
  }
}
