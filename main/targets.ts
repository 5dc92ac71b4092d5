import { resolve } from 'node:path';
import type { Forge } from '../activities/forges/forge.ts';
import type { GitHubApi } from '../activities/forges/github-api.ts';
import type { Source } from '../activities/git/source.ts';
import { Cluster, DEPLOYMENTS, STATEFUL_SETS } from '../activities/kubernetes/cluster.ts';
import { argoCd, flux } from '../activities/kubernetes/controllers.ts';
import { Workload } from '../activities/kubernetes/workload.ts';
import type { Manifest } from '../activities/manifest/manifest.ts';
import { commandTarget, type Surroundings, versionCommand } from '../activities/targets/command.ts';
import { actionsTarget } from '../activities/targets/github-actions.ts';
import { gitOpsTarget } from '../activities/targets/gitops.ts';
import { kubernetesTarget } from '../activities/targets/kubernetes.ts';
import { DEPLOY_MS, type Target } from '../activities/targets/target.ts';
import { imageFor } from '../domain/config.ts';
import { parseImage } from '../domain/image.ts';
import type { Connection } from './forges.ts';

export interface TargetParts extends Surroundings {
  /** Where belay.yaml is. */
  folder: string;
  connection?: Connection;
  manifest?: { file: Manifest; source: Source; forge?: Forge };
}

/** The config has been checked, so each kind finds the parts that it needs. */
export function targetOf(parts: TargetParts): Target {
  const { environment, service, shell, manifest, connection, folder } = parts;
  const { target, image = '' } = environment;
  if (target.kind === 'command') return commandTarget(parts, target, manifest?.file);
  if (target.kind === 'github-actions') {
    const { github, news } = connection as Connection;
    return actionsTarget({ api: github as GitHubApi, news, branch: service.repository.branch }, target, {
      image,
      version: versionCommand(parts, target),
    });
  }

  const cluster = new Cluster(
    { kubeconfig: target.kubeconfig && resolve(folder, target.kubeconfig), context: target.context },
    target.namespace,
  );
  const [resource, name] = target.statefulSet
    ? [STATEFUL_SETS, target.statefulSet]
    : [DEPLOYMENTS, target.deployment as string];
  const workload = new Workload(
    cluster,
    resource,
    name,
    parseImage(imageFor(image, 'a'.repeat(40)))?.repository ?? '',
    shell.secrets.redact,
  );
  const timeoutMs = target.timeout ?? DEPLOY_MS;
  if (target.kind === 'kubernetes') {
    return kubernetesTarget(
      workload,
      image,
      timeoutMs,
      target.route ? { route: target.route, service: target.service ?? name } : undefined,
    );
  }
  const owner = (target.argocd ?? target.flux) as { name: string; namespace: string };
  const controller = (target.argocd ? argoCd : flux)(cluster.in(owner.namespace), owner.name);
  const { file, source, forge } = manifest as NonNullable<TargetParts['manifest']>;
  return gitOpsTarget({
    manifest: file,
    source,
    forge: environment.manifest?.via === 'pull-request' ? forge : undefined,
    controller,
    workload,
    image,
    timeoutMs,
  });
}
