import { looking } from '../../domain/context.ts';
import type { Action } from '../../domain/protocol.ts';
import { remainingSteps } from '../../domain/release.ts';
import type { Finding, Run } from '../../domain/run.ts';
import type { PlanView } from '../../domain/views.ts';
import { authorityOver } from '../gate/authority.ts';
import type { ActionDef } from '../gate/kind.ts';
import type { Facts } from '../kinds/release/facts.ts';
import { inspection } from '../kinds/release/inspect.ts';
import { look } from '../kinds/release/versions.ts';
import { Draft } from '../ledger/draft.ts';
import type { Supervisor } from '../supervisor.ts';
import { candidatesFor, type ReleaseRequest } from './releases.ts';

/** What a release would do and ask. It takes the real reads and rulings, on a draft that is never written. */
export async function preview(supervisor: Supervisor, request: ReleaseRequest): Promise<PlanView[]> {
  const plans: PlanView[] = [];
  for (const { service, commit } of await candidatesFor(supervisor, request)) {
    plans.push(await previewOne(supervisor, service.name, commit.sha));
  }
  return plans;
}

async function previewOne({ ledger, terms, stopping }: Supervisor, service: string, sha: string): Promise<PlanView> {
  const draft = new Draft(ledger, ledger.now(), 0);
  const id = 'preview';
  draft.add({ type: 'run.admitted', run: id, kind: 'release', service, sha, title: '', trigger: 'person' });
  const run = () => draft.get('run', id) as Run;
  const kind = terms.kindOf(run());
  const facts = () => kind.facts(run(), draft) as Facts;
  const definitionOf = ({ name }: Action) => kind.actions[name] as ActionDef;
  const actions = remainingSteps(facts().task, facts().progress).map(({ action }) => action);

  const findings: Finding[] = [];
  for (const action of actions.filter(({ name }) => ['change.read', 'manifest.check', 'inspect'].includes(name))) {
    const context = looking(stopping);
    const environment = String(action.input.environment);
    const finding = await (action.name === 'inspect'
      ? look(facts(), environment, context, 'trusted').then((reading) =>
          inspection(reading, 0, environment, facts(), context),
        )
      : definitionOf(action).perform(action.input, facts(), context));
    const step = String(findings.push(finding));
    draft.add(
      { type: 'action.started', run: id, id: step, action, title: '', effect: 'read' },
      { type: 'action.finished', run: id, id: step, finding },
    );
  }

  const authorityOf = authorityOver(terms, run(), facts(), draft, draft.now);
  const askedLegs = new Set<string>();
  const steps = actions.map((action): PlanView['steps'][number] => {
    const { answer, reasons, level, leg, closed } = authorityOf(action);
    const title = definitionOf(action).title(action.input, facts());
    if (closed && answer !== 'deny')
      return { title, answer: 'waits', reasons: [closed, ...(answer === 'allow' ? [] : reasons)] };
    if (answer === 'screen') return { title, answer: 'screened', reasons };
    if (answer !== 'ask')
      return { title, answer: answer === 'allow' ? 'acts' : 'denied', reasons: answer === 'allow' ? [] : reasons };
    const isCovered = askedLegs.has(leg);
    askedLegs.add(leg);
    return { title, answer: level === 'afk' ? 'escalates' : isCovered ? 'covered' : 'asks', reasons };
  });
  const problems = findings.filter(({ ok }) => !ok).map(({ summary }) => summary);
  return {
    service,
    sha,
    level: terms.trust(service, ledger).effective,
    change: findings[0]?.summary ?? '',
    steps,
    problems,
  };
}
