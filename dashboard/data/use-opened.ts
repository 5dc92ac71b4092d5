import { useCallback } from 'react';
import type { News } from '../../domain/views.ts';
import { post } from './api.ts';
import { listeners } from './news.ts';

const STEPS = Array.from({ length: 101 }, (_, percent) => percent / 100);

/** Half of it shows, or it fills a third of the window. */
const isShowing = ({ intersectionRatio, intersectionRect }: IntersectionObserverEntry): boolean =>
  intersectionRatio >= 0.5 || intersectionRect.height >= innerHeight / 3;

/** A ref for a piece of evidence. Review depth counts it as opened once it is on screen in a visible tab, no sooner. */
export const useOpened = (subject: string) =>
  useCallback(
    (element: HTMLElement | null) => {
      if (!element) return;
      let [isOnScreen, isTold] = [false, false];
      const tell = () => {
        if (isTold || !isOnScreen || document.hidden) return;
        isTold = true;
        post('/opened', { subject }).catch(() => {
          isTold = false;
        });
      };
      const onMove = (entries: IntersectionObserverEntry[]) => {
        isOnScreen = isShowing(entries.at(-1) as IntersectionObserverEntry);
        tell();
      };
      const observer = new IntersectionObserver(onMove, { threshold: STEPS });
      // Belay may have restarted, and it keeps who has seen what only in memory.
      const onNews = ({ runs }: News) => {
        isTold &&= runs !== 'any';
        tell();
      };
      listeners.add(onNews);
      observer.observe(element);
      document.addEventListener('visibilitychange', tell);
      return () => {
        observer.disconnect();
        listeners.delete(onNews);
        document.removeEventListener('visibilitychange', tell);
      };
    },
    [subject],
  );
