// The folder table of docs/architecture.md.
const MAY_IMPORT = {
  domain: [],
  policies: ['domain'],
  workflows: ['domain'],
  activities: ['domain'],
  supervisor: ['domain', 'policies', 'activities'],
  evals: ['domain', 'policies', 'workflows', 'activities', 'supervisor'],
  main: ['domain', 'policies', 'workflows', 'activities', 'supervisor', 'evals'],
  cli: ['domain', 'policies', 'activities', 'main'],
  dashboard: ['domain'],
};

const forbid = (name, from, to) => ({ name, severity: 'error', from: { path: from }, to });

module.exports = {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) =>
      forbid(`${folder}-imports`, `^${folder}/`, {
        path: '^\\w+/',
        pathNot: `^(${[folder, ...allowed, 'node_modules'].join('|')})/`,
        dependencyTypesNot: ['core'],
      }),
    ),
    forbid('gate-and-halt-know-no-kind-or-vendor', '^supervisor/(gate|halt)/', {
      path: '^(supervisor/kinds|activities|node_modules/(?!zod))',
    }),
    forbid('policies-are-pure', '^policies/', { dependencyTypes: ['core'], pathNot: '^(node:)?path$' }),
    forbid('no-cycles', '^(?!node_modules)', { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } }),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: '^(dist|test|bench|examples|scripts)/',
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
