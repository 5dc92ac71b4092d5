// A look at the checkout between `setup` and the agent, so that what `setup` leaves does not pass for the agent's work.
import type { Launch, Sandbox } from '../process/sandbox.ts';

export interface Preceded extends Launch {
  first?(): Promise<void>;
}

export const withFirst = (sandbox: Sandbox) => ({
  async run(launch: Preceded) {
    await launch.first?.();
    return sandbox.run(launch);
  },
});
