import type { Forge } from '../activities/forges/forge.ts';
import { giteaForge } from '../activities/forges/gitea.ts';
import { gitHubForge } from '../activities/forges/github.ts';
import { GitHubApi } from '../activities/forges/github-api.ts';
import { News } from '../activities/forges/news.ts';
import type { RepositoryConfig } from '../domain/config.ts';
import { type ForgeConfig, ownerAndName } from '../domain/config-services.ts';
import type { Credentials } from './credentials.ts';

export interface Connection {
  forge: Forge;
  news: News;
  repository: string;
  webhookSecret?: string;
  github?: GitHubApi;
  /** Whether git may send this forge's credentials to that URL. */
  hosts(gitUrl: string): boolean;
}

const CHECKS_POLL_MS = 10_000;

export function connectForge(
  config: ForgeConfig,
  { url: gitUrl, branch, poll }: RepositoryConfig,
  credentials: Credentials,
  place: string,
): Connection {
  const { secrets } = credentials;
  const secret = (text: string | undefined) => text && credentials.secret(text, place);
  const repository = config.repository ?? (ownerAndName(gitUrl) as string);
  const url = config.url ?? 'https://api.github.com';
  const token = secret(config.token);
  // A key in a one-line variable has its line ends written out.
  const app = config.app && {
    id: credentials.expand(config.app.id, place),
    privateKey: credentials.secret(config.app.privateKey, place).replaceAll('\\n', '\n'),
  };

  const github =
    config.kind === 'github'
      ? new GitHubApi({ url, repository, token, app, onSecret: (value) => secrets.add(value) })
      : undefined;
  const origin = new URL(url.replace('//api.', '//')).origin;
  return {
    forge: github
      ? gitHubForge(github, branch, secrets.redact)
      : giteaForge({ url, repository, token: token ?? '' }, branch, secrets.redact),
    news: new News(poll ?? CHECKS_POLL_MS),
    repository,
    webhookSecret: secret(config.webhookSecret),
    github,
    hosts: (other) => other.startsWith(`${origin}/`),
  };
}
