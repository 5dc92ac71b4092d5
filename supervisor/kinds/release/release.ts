import { PROBE } from '../../../domain/names.ts';
import type { RunKind } from '../../gate/kind.ts';
import { modelIn } from '../thinking/call.ts';
import { reasoning } from '../thinking/reason.ts';
import { screening } from '../thinking/screen.ts';
import { canary, withdraw } from './canary.ts';
import { control } from './control.ts';
import { alter, confirm, deploy, updateManifest } from './deploy.ts';
import { outcome, owed } from './ending.ts';
import { establish } from './establish.ts';
import { Facts, type Setup } from './facts.ts';
import { inspect } from './inspect.ts';
import { checkCi, checkManifests, readChange } from './prepare.ts';
import { placeToProbe, probe } from './probe.ts';
import { readings } from './reading.ts';
import { cancel, report, restore } from './restore.ts';
import { Scouts } from './scouts.ts';
import { evidence, setting } from './setting.ts';
import { smoke, triage, watch } from './smoke.ts';
import { subjectOf } from './subject.ts';

export const releaseKind = (setup: Setup): RunKind<Facts> => ({
  facts: (run, state) => new Facts(setup, run, state),
  task: (facts) => ({ ...facts.task, model: !!modelIn(subjectOf(facts), 'plan'), probeIn: placeToProbe(facts) }),
  actions: {
    'change.read': readChange,
    'ci.check': checkCi,
    'manifest.check': checkManifests,
    inspect: inspect(new Scouts()),
    canary,
    'manifest.update': updateManifest,
    deploy,
    confirm,
    smoke,
    triage,
    control,
    watch,
    [PROBE]: probe,
    'schema.alter': alter('schema'),
    'monitoring.alter': alter('monitoring'),
    ...readings,
    ...reasoning(subjectOf),
  },
  remedies: { withdraw, cancel, restore, report, ...screening(subjectOf) },
  setting,
  evidence,
  establish,
  owed,
  outcome,
});
