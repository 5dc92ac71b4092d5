export interface EvalReport {
  passed: number;
  failed: number;
  seconds: number;
  scenarios: { name: string; services: string[]; passed: boolean; problems: string[] }[];
}
