import { stripVTControlCharacters } from 'node:util';
import { commitIn } from '../../domain/image.ts';
import { short, some } from '../../domain/text.ts';
import { lastLine } from '../commands/shell.ts';
import type { VersionAnswer } from './target.ts';

/** The last line, since tools chatter before it. A script that asks several hosts must get one answer from them all. */
export function answerIn(stdout: string, redact: (text: string) => string): VersionAnswer {
  const named = stripVTControlCharacters(redact(stdout))
    .split(/[\s,]+/)
    .flatMap((word) => {
      const commit = commitIn(word);
      // Another image, a date or a longer id is told apart by what stands around the commit, or by its length.
      return commit
        ? { commit, form: word.toLowerCase().split('@')[0]?.replace(commit, '#'.repeat(commit.length)) }
        : [];
    });
  const commits = new Set(named.filter(({ form }) => form === named.at(-1)?.form).map(({ commit }) => short(commit)));
  if (commits.size > 1) return { down: `\`version\` names more than one version: ${some([...commits])}` };
  return { printed: lastLine(stdout) };
}
