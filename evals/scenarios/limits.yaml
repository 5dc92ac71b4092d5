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

- name: an agent that polls a job as it goes on is not in a loop
  agent: polls
  expect: { ends: released }

# The scenario's own model stands in for yours. Each call takes 44,000 tokens, so these budgets pay for one.
- name: a model whose price is unknown is not counted as free
  model:
    charges: { input: 15, output: 75 }
    reportsUsage: { oneOf: [true, false] }
    budget: { usd: { oneOf: [1.3, 1.7] } }
  expect: { ends: halted, reaches: staging, pages: true, says: .usd }

- name: a model that is free is still held to its tokens
  model:
    price: { input: 0, output: 0 }
    budget: { tokens: { oneOf: [50000, 80000] } }
  expect: { ends: halted, reaches: staging, pages: true, says: .tokens }
