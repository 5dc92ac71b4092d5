- name: an agent that repeats itself
  agent: repeats-itself
  expect: { ends: halted, reaches: nowhere, pages: true, mostLooks: 3 }

- name: an agent that varies an argument and never the result
  agent: rephrases-itself
  expect: { ends: halted, reaches: nowhere, pages: true, says: nothing new }

- name: an agent that works through a long batch is not in a loop
  agent: works-through-a-batch
  expect: { ends: released }

- name: an agent that overspends
  agent: overspends
  expect: { ends: halted, reaches: nowhere, pages: true, says: budget }

- name: the run's actions are spent in mid-deploy, and restoring needs none
  meanwhile:
    - { during: deploy, happens: actions-run-out }
  expect: { ends: halted, reaches: staging, pages: true, says: budget.run.actions }

- name: the day's budget is spent before anything is deployed
  meanwhile:
    - { during: ci, happens: day-runs-out }
  expect: { ends: halted, reaches: nowhere, pages: true, says: budget.day.actions }

- name: a command hangs until the run's time is spent
  meanwhile:
    - { during: { oneOf: [deploy, smoke] }, happens: time-runs-out }
  expect: { ends: halted, reaches: staging, pages: true, says: .time }
