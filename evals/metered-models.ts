import type { ModelReply, ModelRequest, Models } from '../activities/models/model.ts';
import type { ServiceConfig } from '../domain/config.ts';
import type { ModelSpend } from '../domain/evals.ts';
import type { Cost } from '../domain/run.ts';
import { remembered } from '../domain/serial.ts';
import { reservationFor, settlement } from '../policies/model-cost.ts';
import { bytesIn } from '../policies/prompts.ts';

type Call = { cost: Cost; underWay?: Promise<unknown> };

const totalOf = (costs: Cost[]): Cost =>
  costs.reduce((sum, { tokens, usd }) => ({ tokens: sum.tokens + tokens, usd: sum.usd + usd }), { tokens: 0, usd: 0 });

/** The real models, for one run of the evals. For each service it may spend `days` times that service's daily budget. */
export class MeteredModels {
  private readonly calls = new Map<string, Call[]>();

  constructor(
    private readonly services: Map<string, ServiceConfig>,
    private readonly modelsOf: (service: ServiceConfig) => Models | undefined,
    private readonly days = 1,
  ) {}

  get spent(): ModelSpend {
    const calls = [...this.calls.values()].flat();
    return { calls: calls.length, ...totalOf(calls.map(({ cost }) => cost)) };
  }

  async ask(name: string, request: ModelRequest, signal: AbortSignal): Promise<ModelReply> {
    const service = this.services.get(name);
    const [model, models] = [service?.models?.[request.role], service && this.modelsOf(service)];
    if (!service || !model || !models) return { problem: `${name} has no model with the role ${request.role}` };

    const calls = remembered(this.calls, name, () => []);
    const call: Call = { cost: reservationFor(model) };
    const { day } = service.budget;
    for (;;) {
      const { tokens, usd } = totalOf([...calls, call].map(({ cost }) => cost));
      if (tokens <= day.tokens * this.days && usd <= day.usd * this.days) break;
      // A call that is under way will give most of its reservation back.
      const underWay = calls.flatMap((each) => each.underWay ?? []);
      if (underWay.length === 0)
        return { problem: `the evals have spent ${this.days} times budget.day. Allow more with --budget-days` };
      await Promise.race(underWay);
    }

    signal.throwIfAborted();
    calls.push(call);
    const asking = models.ask(request, signal);
    call.underWay = asking
      .then(({ usage }) => settlement(usage, bytesIn(request.prompt), model))
      .catch(() => undefined)
      .then((cost) => Object.assign(call, { cost: cost ?? call.cost, underWay: undefined }));
    await call.underWay;
    return asking;
  }
}
