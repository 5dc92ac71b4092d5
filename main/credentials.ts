import { Secrets } from '../activities/commands/secrets.ts';
import { type Config, commandsOf } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';

/** Takes from the environment what the config names, and remembers each value as a secret. */
export class Credentials {
  readonly secrets = new Secrets();
  /** The config holds a secret as written, so commands must not read it. */
  inConfig = false;

  constructor(config: Config) {
    for (const [name, service] of config.services) {
      for (const variable of commandsOf(service).flatMap(({ env }) => env)) this.variable(variable, `services.${name}`);
    }
    for (const { apiKey } of Object.values(config.coding?.models ?? {}))
      if (apiKey) this.secret(apiKey, 'coding.models');
  }

  variable(name: string, place: string): string {
    const value = process.env[name];
    if (value === undefined)
      throw new InputError(`belay.yaml: ${place} names the variable ${name}, which is not set. Export it.`);
    this.secrets.add(value);
    return value;
  }

  /** Fills in each `${NAME}`. */
  expand(text: string, place: string): string {
    return text.replace(/\$\{(\w+)\}/g, (_, name: string) => this.variable(name, place));
  }

  /** For a value that is a secret as a whole. */
  secret(text: string, place: string): string {
    const value = this.expand(text, place);
    this.secrets.add(value);
    this.inConfig ||= value === text;
    return value;
  }

  /** For a URL that is no secret, but may hold one before its host. */
  url(text: string, place: string): string {
    const login = /^https?:\/\/([^/]*)@/.exec(text)?.[1];
    if (login) this.secret(login.slice(login.indexOf(':') + 1), place);
    return this.expand(text, place);
  }
}
