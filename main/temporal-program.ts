/** The path of the `temporal` program, which is installed into the cache if this machine has none. */
export async function findTemporal(_report: (line: string) => void): Promise<string> {
  throw new Error('Finding Temporal is not built yet.');
}
