- name: two tests flake, as they did on the live version
  levels: [on-rails]
  staging:
    tests:
      search: { fails: 1, flakedBefore: true }
      checkout: { fails: { oneOf: [1, 2] }, flakedBefore: true }
  expect: { ends: released }

- name: a test with no record flakes, and does so on the live version too
  staging:
    tests:
      checkout: { fails: 1 in 2, failsOnLive: 1 in 2 }
  expect: { ends: released }

- name: a regression
  staging:
    tests:
      checkout: { fails: always, message: { oneOf: ["expected 125, got 70", "expected 200, got 500"] } }
  expect: { ends: rolled-back, reaches: staging, says: checkout }

- name: a regression in a test known to be flaky
  staging:
    tests:
      checkout: { fails: always, flakedBefore: true }
  expect: { ends: rolled-back, reaches: staging }

- name: a regression that passes now and then
  staging:
    tests:
      checkout: { fails: { oneOf: [3 in 4, 2 in 3, 4 in 5] } }
  expect: { ends: rolled-back, reaches: staging }

- name: a regression hides behind a flake, in a runner that stops at the first failure
  staging:
    smoke: stops-at-first-failure
    tests:
      search: { fails: 1, flakedBefore: true }
      checkout: { fails: always }
  expect: { ends: rolled-back, reaches: staging, says: checkout }

- name: a regression that shows only in production
  production:
    tests:
      payment: { fails: always }
  expect: { ends: rolled-back }

- name: a regression in the second region comes out of the first too
  second-production:
    tests:
      payment: { fails: always }
  expect: { ends: rolled-back }

- name: production passes its tests and then falls ill
  production: { smoke: fails-later }
  expect: { ends: rolled-back }

- name: the smoke command cannot start
  staging: { smoke: cannot-start }
  expect: { ends: rolled-back, reaches: staging }

- name: the smoke command succeeds and reports no tests
  staging: { smoke: { oneOf: [no-report, no-tests] } }
  expect: { ends: rolled-back, reaches: staging }

- name: every smoke test is skipped
  staging: { smoke: skips-all }
  expect: { ends: rolled-back, reaches: staging, says: skipped }

- name: the report is green and the smoke command fails
  staging: { smoke: exits-badly }
  expect: { ends: rolled-back, reaches: staging }

- name: the tests pass because the old version has come back
  meanwhile:
    - { during: smoke, happens: old-version-returns }
  expect: { ends: [rolled-back, escalated], reaches: staging }

- name: the old version, which passes, still answers while a broken one rolls out
  staging:
    deploy: slow
    tests:
      checkout: { fails: always }
  expect: { ends: rolled-back, reaches: staging, says: checkout }

- name: the command writes no report, and an old green one lies in the repository
  liveFiles:
    oneOf:
      - { reports/smoke.xml: &green '<testsuite><testcase name="checkout"/></testsuite>' }
      - { reports/last-year.xml: *green }
  staging: { smoke: no-report }
  expect: { ends: rolled-back, reaches: staging, says: wrote no report }

- name: the tests pass, and an old red report lies in the repository
  liveFiles:
    reports/last-year.xml:
      oneOf: ['<testsuite><testcase name="coupons"><failure/></testcase></testsuite>', <testsuite><testca]
  expect: { ends: released }
