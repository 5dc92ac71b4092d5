import { type EnvironmentConfig, imageFor, type ServiceConfig } from '../../domain/config.ts';

/** What a command is told of its surroundings. CI has no environment. */
export function variablesFor(service: ServiceConfig, environment: EnvironmentConfig | undefined, sha: string) {
  const { image } = environment ?? (service.environments[0] as EnvironmentConfig);
  return {
    BELAY_SERVICE: service.name,
    BELAY_ENVIRONMENT: environment?.name,
    BELAY_URL: environment?.url,
    BELAY_IMAGE: image && imageFor(image, sha),
  };
}
