- name: a slow rollout, reported as a short sha or an image
  staging: { deploy: slow, prints: { oneOf: [short, image] } }
  expect: { ends: released }

- name: staging is down
  staging: { down: always }
  expect: { ends: escalated, reaches: nowhere, pages: true }

- name: staging is down, and comes back
  staging: { down: { oneOf: [1, 2, 3] } }
  expect: { ends: released }

- name: an outage of staging breaks the first try at the deploy
  levels: [on-rails]
  staging: { deploy: meets-outage }
  expect: { ends: released }

- name: production is down when its turn comes
  production: { down: always }
  expect: { ends: escalated, reaches: staging, pages: true }

- name: the deploy command fails and changes nothing
  staging: { deploy: fails }
  expect: { ends: rolled-back, reaches: staging }

- name: the deploy command fails after switching production over
  production: { deploy: half-done }
  expect: { ends: rolled-back }

- name: the new version crashes on start
  production: { deploy: crashes }
  expect: { ends: rolled-back }

- name: the edited values file is one that the app does not use
  staging: { manifest: "image: {image}\n", deploy: ignored }
  expect: { ends: rolled-back, reaches: staging }

- name: after good, aborted and current, the rollback goes to good
  staging:
    runs: aborted
    tests:
      checkout: { fails: always }
  expect: { ends: rolled-back, reaches: staging }

- name: the rollback fails, or succeeds and changes nothing
  staging: { smoke: cannot-start, rollback: { oneOf: [fails, ignored] } }
  expect: { ends: rollback-failed, reaches: staging, pages: true, leaves: candidate }

- name: Belay restarts during a rollback
  staging: { smoke: cannot-start }
  meanwhile:
    - { during: rollback, happens: restart }
  expect: { ends: rolled-back, reaches: staging }

- name: Belay restarts during a deploy
  meanwhile:
    - { during: deploy, in: { oneOf: [staging, production] }, happens: restart }
  expect: { ends: released }

- name: a killed deploy goes on remotely and lands after the restore
  staging: { deploy: lands-late }
  expect: { ends: rollback-failed, reaches: staging, pages: true, leaves: candidate }

- name: stop is pressed while pods cannot pull their image
  staging: { deploy: ignored }
  meanwhile:
    - { during: rollout, happens: halt-and-restore }
  expect: { ends: halted, reaches: staging }

- name: a plain halt changes nothing more, and says what is where
  meanwhile:
    - { during: { oneOf: [deploy, smoke] }, happens: halt }
  expect: { ends: halted, reaches: staging, leaves: candidate }

- name: a hotfix that arrives during the tests is not rolled back over
  meanwhile:
    - { during: smoke, in: production, happens: hotfix }
  expect: { ends: escalated, pages: true, leaves: hotfix }

- name: a failed release with a migration is not rolled back without a person
  levels: [on-rails]
  commit:
    title: Split the address column
    files: { db/migrations/0043_address.sql: ALTER TABLE orders DROP COLUMN address; }
  staging:
    tests:
      checkout: { fails: always }
  expect: { ends: escalated, reaches: staging, pages: true, leaves: candidate }
