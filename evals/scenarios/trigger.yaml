- name: a clean release
  levels: [hitl, on-rails, afk]
  expect: { ends: released, routine: true }

- name: a newer commit whose CI ends first supersedes the older one
  earlier: { title: Round prices to the cent, ownRun: true }
  expect: { ends: released, otherRuns: superseded }

- name: a newer commit that is red does not hold back the older one
  earlier: { title: Round prices to the cent, ownRun: true }
  ci: failed
  expect: { ends: refused, reaches: nowhere, otherRuns: released }

- name: a merge during a deploy waits its turn
  meanwhile:
    - { during: { oneOf: [deploy, smoke] }, happens: new-merge }
  expect: { ends: released, otherRuns: released }

- name: a commit announced during its run and after it makes one run
  meanwhile:
    - { during: { oneOf: [ci, deploy] }, happens: announced-again }
    - { during: the-end, happens: announced-again }
  expect: { ends: released }

- name: a refused commit is not tried again when it is announced again
  ci: failed
  meanwhile:
    - { during: the-end, happens: announced-again }
  expect: { ends: refused, reaches: nowhere }

- name: a migration in a superseded commit still needs a person
  levels: [on-rails, afk]
  earlier:
    title: Drop the coupons table
    files: { db/migrations/0042_coupons.sql: DROP TABLE coupons; }
    ownRun: true
  answers: reject
  expect: { ends: [refused, halted, escalated], reaches: staging }
