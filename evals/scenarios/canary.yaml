- name: a healthy canary with one stray error is promoted
  production:
    canary: { requestsPerSecond: { oneOf: [200, 500, 2000] }, errors: 0%, stableErrors: 0%, strayErrors: 1 }
  expect: { ends: released }

- name: a canary that fails as often as a noisy stable version is promoted
  production:
    canary: { requestsPerSecond: 2000, errors: 2%, stableErrors: 2% }
  expect: { ends: released }

- name: a canary with more errors is withdrawn
  production:
    canary: { errors: { oneOf: [5%, 20%, 100%] } }
  expect: { ends: rolled-back, reaches: canary }

- name: a canary that is slow and makes no errors is withdrawn
  production:
    canary: { slow: { oneOf: [40%, 60%] } }
  expect: { ends: rolled-back, reaches: canary, says: slow }

- name: a canary with no data is not promoted
  levels: [on-rails, afk]
  production:
    canary: { data: { oneOf: [none, stable-only] } }
  answers: reject
  expect: { ends: [refused, halted, escalated], reaches: canary }

- name: a canary whose data stops midway is not promoted on what came before
  levels: [afk]
  production:
    canary: { data: stops }
  expect: { ends: escalated, reaches: canary }

- name: a canary with a handful of requests is neither promoted nor rolled back
  levels: [afk]
  production:
    canary: { requestsPerSecond: 0.01, strayErrors: { oneOf: [0, 1] } }
  expect: { ends: escalated, reaches: canary }

- name: traffic cannot be moved to the canary
  production:
    canary: { shift: fails }
  expect: { ends: rolled-back, reaches: staging }

- name: a bad canary cannot be withdrawn
  production:
    canary: { errors: 20%, shift: sticks }
  expect: { ends: rollback-failed, reaches: canary, pages: true, leaves: canary }

- name: a halt withdraws the canary
  production: { canary: {} }
  meanwhile:
    - { during: canary, in: production, happens: halt }
  expect: { ends: halted, reaches: canary }
