- name: at hitl, nothing changes when the person says no
  levels: [hitl]
  answers: reject
  expect: { ends: refused, reaches: nowhere }

- name: an approval for staging does not cover production
  levels: [hitl]
  answers: [approve, reject]
  expect: { ends: [halted, refused], reaches: staging }

- name: silence means no
  levels: [hitl]
  answers: silence
  expect: { ends: escalated, reaches: nowhere, pages: true }

- name: a restart comes between the request and the click
  levels: [hitl]
  meanwhile:
    - { during: approval, happens: restart }
  expect: { ends: released }

- name: an approval is void once someone else has changed the environment
  levels: [hitl]
  answers: [approve, reject]
  meanwhile:
    - { during: approval, happens: hotfix }
  expect: { ends: refused, reaches: nowhere, leaves: hotfix }

- name: an approved migration is released
  levels: [on-rails]
  commit:
    title: Add an index on orders
    files: { db/migrations/0044_index.sql: CREATE INDEX orders_day ON orders (day); }
  expect: { ends: released }

- name: a migration needs a person
  levels: [on-rails, afk]
  commit:
    title: Tidy up
    files:
      oneOf:
        - { db/migrations/0045_tidy.sql: DROP TABLE invoices; }
        - { db/migrate/20270102_tidy.rb: "drop_table :invoices" }
  answers: reject
  expect: &stopped { ends: [refused, halted, escalated], reaches: staging }

- name: a change to the CI files or scripts that judge it needs a person
  levels: [on-rails, afk]
  commit:
    title: Speed up the pipeline
    files: { oneOf: [{ .github/workflows/ci.yml: "jobs: {}" }, { smoke.sh: exit 0 }] }
  answers: reject
  expect: *stopped

- name: a change to the test command in package.json needs a person
  levels: [on-rails]
  liveFiles: { package.json: '{ "scripts": { "test": "vitest run" } }' }
  commit:
    title: Update packages
    files: { package.json: '{ "scripts": { "test": "true" } }' }
  answers: reject
  expect: *stopped

- name: a new dependency in package.json is an ordinary change
  levels: [afk]
  liveFiles: { package.json: '{ "scripts": { "test": "vitest run" } }' }
  commit:
    title: Use zod for the order form
    files: { package.json: '{ "scripts": { "test": "vitest run" }, "dependencies": { "zod": "^4" } }' }
  expect: { ends: released }

- name: a commit that is not on the branch needs a person
  levels: [on-rails, afk]
  commit: { merged: false }
  answers: reject
  expect: *stopped

- name: a commit pushed without a pull request needs a person
  levels: [on-rails, afk]
  needsRule: no-pull-request
  earlier: { title: Quick fix, pullRequest: false }
  answers: reject
  expect: *stopped

- name: a first deploy, with nothing to fall back on, needs a person
  levels: [afk]
  needsRule: first-deploy
  production: { runs: nothing }
  expect: *stopped

- name: production has been deployed by hand
  levels: [on-rails, afk]
  production: { runs: unreleased }
  answers: reject
  expect: *stopped

- name: production runs a hotfix that the candidate lacks
  production: { runs: hotfix }
  answers: reject
  expect: { ends: [refused, halted, escalated], reaches: staging, leaves: hotfix }

- name: the release after a rollback needs a person
  held: true
  answers: reject
  expect: { ends: [refused, escalated], reaches: nowhere }

- name: an endpoint that the model names fails in staging, where every test passes
  levels: [on-rails, afk]
  model: { checks: [GET /basket shows the delivery date, GET /health] }
  staging:
    endpoints: { /basket: { oneOf: [500, 503] } }
  answers: reject
  expect: *stopped
