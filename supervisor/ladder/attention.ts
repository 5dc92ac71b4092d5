import type { Config } from '../../domain/config.ts';
import type { Person } from '../../domain/people.ts';
import type { Attention } from '../../domain/standing.ts';

const REMEMBERED = 10_000;
const EVERYONE = 'everyone else';

/** Who has been shown which evidence since Belay started. Only what an answer makes of that is stored, by team. */
export class Glances {
  private readonly shownAt = new Map<string, number>();
  private readonly answeredAt = new Map<string, number>();

  constructor(
    private readonly config: Pick<Config, 'people' | 'trust'>,
    private readonly now: () => number,
  ) {}

  /** `subject` is an approval's id, or an ended run's. */
  show({ name }: Person, subject: string, at = this.now()): void {
    const key = `${name} ${subject}`;
    if (at < (this.shownAt.get(key) ?? Number.POSITIVE_INFINITY)) this.shownAt.set(key, at);
    if (this.shownAt.size > REMEMBERED) this.shownAt.delete(this.shownAt.keys().next().value as string);
  }

  /** In a list that is worked through, the time for one item starts when the one before it was answered. */
  measure({ name, team }: Person, subject: string, { inAList = false } = {}): Attention {
    const shownAt = this.shownAt.get(`${name} ${subject}`);
    const from = Math.max(shownAt ?? this.now(), (inAList && this.answeredAt.get(name)) || 0);
    this.answeredAt.set(name, this.now());
    const ms = this.now() - from;
    const opened = shownAt !== undefined;
    // A team of one would be a person.
    const isTeam = team && Object.values(this.config.people).filter((person) => person.team === team).length > 1;
    const { attention } = this.config.trust;
    return { team: isTeam ? team : EVERYONE, opened, ms, isStamp: attention > 0 && (!opened || ms < attention) };
  }
}
