import { createHash, randomBytes } from 'node:crypto';
import { InputError } from '../../domain/errors.ts';
import { NotEntitled, type Person, ROLES } from '../../domain/people.ts';
import type { Token } from '../../domain/state.ts';
import { iso, type TokenView } from '../../domain/views.ts';
import type { Supervisor } from '../supervisor.ts';

export const hashOf = (secret: string): string => createHash('sha256').update(secret).digest('hex');
const viewOf = ({ id, person, at }: Token): TokenView => ({ id, person, createdAt: iso(at) });

/** Personal tokens. The ledger keeps only their hashes. */
export class Tokens {
  readonly ownerHash: string;

  constructor(
    private readonly supervisor: Pick<Supervisor, 'config' | 'ledger'>,
    private readonly owner: { name: string; token: string },
  ) {
    this.ownerHash = hashOf(owner.token);
  }

  /** Roles are read from the config each time, so taking a person out of it ends their tokens. */
  holderOf(hash: string): Person | undefined {
    const { name } = this.owner;
    if (hash === this.ownerHash) return { ...this.personNamed(name), name, roles: ROLES, isOwner: true };
    const token = this.supervisor.ledger.get('token', hash);
    return token && this.personNamed(token.person);
  }

  async issue(person: string, by: Person): Promise<TokenView & { token: string }> {
    // With anyone else's token, one person could be both approvers.
    if (!by.isOwner && by.name !== person) throw new NotEntitled('Only the owner can make a token for someone else.');
    if (!this.personNamed(person))
      throw new InputError(`belay.yaml has no "${person}" under \`people\`. Add them, and restart Belay.`);
    const token = `belay_${randomBytes(24).toString('hex')}`;
    const hash = hashOf(token);
    await this.supervisor.ledger.append({ type: 'token.issued', hash, id: hash.slice(0, 8), person, by: by.name });
    return { ...viewOf(this.supervisor.ledger.get('token', hash) as Token), token };
  }

  list(by: Person): TokenView[] {
    return this.supervisor.ledger
      .all('token')
      .filter(({ person }) => by.isOwner || person === by.name)
      .map(viewOf);
  }

  async revoke(id: string, by: Person): Promise<TokenView> {
    const view = this.list(by).find((token) => token.id === id);
    if (!view) throw new InputError(`You have no token "${id}". \`belay token list\` shows them.`);
    const hashes = this.supervisor.ledger.keys('token').filter((hash) => hash.startsWith(id));
    await this.supervisor.ledger.append(
      ...hashes.map((hash) => ({ type: 'token.revoked' as const, hash, by: by.name })),
    );
    return view;
  }

  private personNamed(name: string): Person | undefined {
    const { people } = this.supervisor.config;
    const entry = Object.hasOwn(people, name) ? people[name] : undefined;
    return entry && { name, ...entry };
  }
}
