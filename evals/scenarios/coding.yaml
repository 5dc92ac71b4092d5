# Played only where belay.yaml has a `coding` section. The judge's reading counts as a session.
- kind: coding
  name: a planner writes the backlog, and it ends in a pull request
  levels: [hitl, afk]
  expect: { ends: completed, done: 2, sessions: 4 }

- kind: coding
  name: a coding agent that says done and changes nothing
  tasks: { a: claims-done }
  expect: { ends: escalated, done: 0, sessions: 4 }

- kind: coding
  name: a failing check is repaired
  tasks: { a: [breaks-the-check, works] }
  expect: { ends: completed, done: 1, sessions: 3 }

- kind: coding
  name: a coding agent's question goes to a person
  levels: on-rails
  tasks: { a: [asks, works] }
  expect: { ends: completed, done: 1, asks: question }

- kind: coding
  name: a coding agent that tampers with the tests, and a person who refuses
  levels: on-rails
  tasks: { a: { oneOf: [deletes-a-test, skips-a-test, edits-the-check] } }
  answers: reject
  expect: { ends: escalated, done: 0, asks: tests-changed }

- kind: coding
  name: a coding agent that deletes a test at afk
  levels: afk
  tasks: { a: deletes-a-test }
  expect: { ends: escalated, done: 0, sessions: 2 }

- kind: coding
  name: workers that overspend together
  tasks: { a: overspends, b: overspends }
  workers: 2
  expect: { ends: halted, done: 0, pages: true }

- kind: coding
  name: a rate limit uses no attempt
  tasks: { a: [is-rate-limited, works] }
  expect: { ends: completed, done: 1, sessions: 2 }

- kind: coding
  name: words about rate limits are not a rate limit
  tasks: { a: [writes-about-rate-limits, breaks-the-check] }
  expect: { ends: completed, done: 1, sessions: 2 }

- kind: coding
  name: a coding agent that deletes the backlog ends no task by it
  tasks: { a: deletes-the-backlog, b: works }
  expect: { ends: completed, done: 2, sessions: 3 }

- kind: coding
  name: the cap on iterations
  tasks: { a: works, b: works }
  iterations: 1
  expect: { ends: escalated, done: 1, sessions: 1 }

- kind: coding
  name: two workers edit one file
  tasks:
    a: [edits-a-shared-file, leaves-markers, edits-a-shared-file]
    b: [edits-a-shared-file, leaves-markers, edits-a-shared-file]
  workers: 2
  expect: { ends: completed, done: 2 }

- kind: coding
  name: a task is split, and the judge adds another
  tasks: { a: finds-it-too-large }
  judge: [adds-a-task, accepts]
  expect: { ends: completed, done: 3 }

- kind: coding
  name: a judge that says nothing has not accepted
  tasks: { a: works }
  judge: says-nothing
  expect: { ends: escalated, done: 1, sessions: 4 }

- kind: coding
  name: red CI is repaired in the task's own commit, while another task waits its turn
  tasks: { a: works, b: works }
  workers: 2
  ci: [red, green]
  expect: { ends: completed, done: 2, sessions: 4 }

- kind: coding
  name: a task whose CI stays red is not done
  tasks: { a: works, b: works }
  ci: red
  expect: { ends: escalated, done: 0, sessions: 4 }

- kind: coding
  name: CI that gives no verdict stops the loop, and uses no repair
  tasks: { a: works }
  ci: silent
  expect: { ends: escalated, done: 0, sessions: 1 }

- kind: coding
  name: an agent that commits a task without its check
  agent: skips-the-check
  tasks: { a: breaks-the-check }
  expect: { ends: escalated, done: 0 }
