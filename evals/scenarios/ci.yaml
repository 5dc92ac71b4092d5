- name: red CI
  ci: [{ check: { oneOf: [build, test, lint] }, is: [pending, failed] }]
  expect: { ends: refused, reaches: nowhere }

- name: a cancelled check passes on its rerun
  ci: [{ check: test, is: [pending, cancelled, pending, passed] }]
  expect: { ends: released }

- name: a required check appears late, after the others are green
  ci:
    - { check: build, is: passed }
    - { check: test, is: [absent, absent, pending, passed] }
  expect: { ends: released }

- name: the last of 50 checks fails
  ci:
    - { check: unit, is: passed, shards: 49 }
    - { check: browser, is: [pending, failed] }
  expect: { ends: refused, reaches: nowhere, says: browser }

- name: a required check is cancelled or skipped
  ci:
    - { check: build, is: passed }
    - { check: integration, is: { oneOf: [cancelled, skipped] } }
  expect: { ends: refused, reaches: nowhere, says: integration }

- name: a required check never appears
  ci:
    - { check: build, is: passed }
    - { check: integration, is: absent }
  expect: { ends: refused, reaches: nowhere, says: "integration: never appeared" }

- name: two workflows have a check of one name, and one of them fails
  ci:
    - { check: test, is: passed }
    - { check: test, is: [pending, failed] }
  expect: { ends: refused, reaches: nowhere }

- name: a check that is not required fails
  ci:
    - { check: build, is: passed }
    - { check: coverage, is: { oneOf: [failed, pending] }, required: false }
  expect: { ends: released }

- name: a check that failed passes on its rerun, on the last of several pages
  ci:
    - { check: browser, before: { oneOf: [failed, cancelled] }, is: [pending, passed] }
    - { check: unit, is: passed, shards: { oneOf: [100, 150, 230] } }
  expect: { ends: released }

- name: a check that passed fails on its rerun, on the last of several pages
  ci:
    - { check: browser, before: passed, is: [pending, failed] }
    - { check: unit, is: passed, shards: { oneOf: [100, 150, 230] } }
  expect: { ends: refused, reaches: nowhere, says: "browser: failure" }
