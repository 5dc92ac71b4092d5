import { setTimeout } from 'node:timers/promises';
import { type RunStory, type RunView, runPath, type StoryLine } from '../domain/views.ts';
import { get, NotRunning } from './client.ts';
import { progress } from './output.ts';
import * as render from './render.ts';

const RESTART_MS = 60_000;

/** Tells a run's story as it happens, through a restart of Belay too, and returns all of it at the end. */
export async function follow(
  id: string,
  tell?: (text: string) => void,
  isTold = (_: StoryLine) => true,
): Promise<RunStory> {
  const story: RunStory['story'] = [];
  for (let lostAt: number | undefined; ; ) {
    try {
      const run = await get<RunStory>(runPath(id), { after: story.at(-1)?.seq ?? 0 });
      lostAt = undefined;
      story.push(...run.story);
      if (run.story.length > 0) tell?.(render.story(run.story.filter(isTold)));
      if (run.endedAt) return { ...run, story };
    } catch (error) {
      if (!(error instanceof NotRunning) || story.length === 0 || Date.now() - (lostAt ?? Date.now()) > RESTART_MS)
        throw error;
      if (!lostAt) progress('Belay has stopped answering. Waiting a minute for it to come back.');
      lostAt ??= Date.now();
      await setTimeout(250);
    }
  }
}

/** How each run ended, or the run that superseded it. */
export function outcomesOf(ids: string[], tell?: (text: string) => void): Promise<RunView[]> {
  const finish = async (id: string): Promise<RunView> => {
    const named = (text: string) => tell?.(ids.length > 1 ? text.replace(/^/gm, `${id}  `) : text);
    const { story: _, spent: __, ...run } = await follow(id, named);
    return run.status === 'superseded' && run.supersededBy ? finish(run.supersededBy) : run;
  };
  return Promise.all(ids.map(finish));
}
