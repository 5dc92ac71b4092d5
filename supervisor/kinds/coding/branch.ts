// The rules of a loop's branch, which hold however its run came to be open: started, retried, resumed or restarted.
import type { Drafts } from '../../../activities/coding/workshop.ts';
import { type Board, type Job, PROGRESS_FILE } from '../../../domain/board.ts';
import type { Config } from '../../../domain/config.ts';
import { InputError } from '../../../domain/errors.ts';
import { short, some } from '../../../domain/text.ts';
import type { Ledger } from '../../ledger/ledger.ts';

const PREFIX = 'belay/';
/** Two dashes are kept for the branches of drafts. */
const BRANCH = /^(?!.*(--|\.\.|\/\/|\/\.|\.lock(\/|$)|[./]$))[\w./-]+$/;

/** Belay writes only to branches of its own, so that no run can amount to a merge. */
export function ownBranch(asked: string): string {
  const branch = asked.startsWith(PREFIX) ? asked : PREFIX + asked;
  if (BRANCH.test(branch)) return branch;
  throw new InputError(`"${branch}" cannot name a branch. Use letters, digits, and single dots, dashes and slashes.`);
}

export function refuseIfReleased({ services }: Config, branch: string): void {
  if ([...services.values()].some(({ repository }) => repository.branch === branch))
    throw new InputError(`${branch} is released, so only a person may change it. Choose another with --branch.`);
}

/** Git keeps branches as files, so it cannot have both `a` and `a/b`. */
export function refuseIfNested(branch: string, existing: string[]): void {
  const other = existing.find((each) => branch.startsWith(`${each}/`) || each.startsWith(`${branch}/`));
  if (other) throw new InputError(`Git cannot make ${branch} while the branch ${other} exists. Rename that one.`);
}

type Target = Pick<Job, 'origin' | 'branch'>;

/** Services may share a repository, so the other loop may be on another board. */
export function refuseUnlessFree({ config, ledger }: { config: Config; ledger: Ledger }, job: Target, own?: string) {
  refuseIfReleased(config, job.branch);
  const repositoryOf = ({ origin }: Target) =>
    'path' in origin ? origin.path : config.services.get(origin.service)?.repository.url;
  const isSame = (other: Target) => other.branch === job.branch && repositoryOf(other) === repositoryOf(job);
  const { run } =
    ledger.all('board').find(({ run, job }) => run !== own && ledger.get('run', run) && isSame(job)) ?? {};
  if (run)
    throw new InputError(
      `${run} is working on ${job.branch}. Follow it with \`belay show ${run} --watch\`, or halt it.`,
    );
}

export interface Place {
  base: string;
  head: string;
  /** Nothing of the board holds any longer. */
  isNew: boolean;
  /** Where the branch is, if Belay did not know: a person has added to it, or a halt cut a push short. */
  delivered?: string;
}

/** Where the work goes on from, given what people have done to its branch since the last run. */
export async function placeOf(
  drafts: Drafts,
  board: Board | undefined,
  { branch, start, tip, rewind }: { branch: string; start: string; tip?: string; rewind?: string },
): Promise<Place> {
  const afresh = { base: start, head: start };
  const elsewhere = 'Delete it, or choose another with --branch.';
  if (!board && tip) throw new InputError(`${branch} exists, and this Belay did not make it. ${elsewhere}`);
  if (!board) return { ...afresh, isNew: true };
  const { base, head, reached } = board;
  const isMerged = (await drafts.isAncestor(head, start)) && (!tip || (await drafts.isAncestor(tip, start)));
  if (isMerged && start !== head) return { ...afresh, isNew: false };
  const { delivered } = reached;
  if (!tip && (delivered || head === base) && !isMerged)
    return { ...afresh, isNew: head === base || !(await isSquashed(drafts, head, start)) };
  if (!tip || tip === delivered) return { base, head, isNew: false };
  if (board.cards.some(({ work }) => work.candidate === tip)) return { base, head, isNew: false, delivered: tip };
  if (await drafts.isAncestor(head, tip)) return { base, head: tip, isNew: false, delivered: tip };
  if (await drafts.isAncestor(tip, head)) {
    if (rewind !== undefined || !delivered || !(await drafts.isAncestor(tip, delivered)))
      return { base, head, isNew: false };
    throw new InputError(
      `${branch} was moved back from ${short(delivered)}. Name the last task to keep with --rewind.`,
    );
  }
  const last = delivered ?? base;
  const remedy = `Keep its commits on another branch, and then move it back to ${short(last)} or delete it to start over.`;
  throw new InputError(`${branch} has changed in a way that Belay's work does not follow from. ${remedy}`);
}

/** A squash or a rebase leaves no ancestry, but the progress file has come along, and each entry names its run. */
async function isSquashed(drafts: Drafts, head: string, start: string): Promise<boolean> {
  const [ours, theirs] = await Promise.all([drafts.text(head, PROGRESS_FILE), drafts.text(start, PROGRESS_FILE)]);
  const entries = ours.match(/^- Run: \S+/gm) ?? [];
  return entries.length > 0 && entries.every((entry) => theirs.includes(entry));
}

/** Only Belay's own commits can be made again. */
export async function rewoundTo(
  drafts: Drafts,
  board: Board | undefined,
  named: string,
  head: string,
): Promise<string> {
  const { cards = [], landed = [] } = board ?? {};
  const isNamed = ({ id, commit }: Board['cards'][number]) =>
    id === named || (named.length >= 7 && commit?.startsWith(named));
  const card = cards.find((each) => each.commit && isNamed(each));
  if (!card?.commit)
    throw new InputError(
      `No task "${named}" has a commit on this branch. Those that do: ${some(landed, 10) || 'none'}.`,
    );
  const theirs = (await drafts.byOthers(card.commit, head)).map((sha) => short(sha));
  if (theirs.length === 0) return card.id;
  throw new InputError(
    `Rewinding to ${card.id} would drop ${some(theirs)}, which Belay did not make. Name a later task, or start over with --branch.`,
  );
}
