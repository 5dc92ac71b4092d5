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

- name: Prometheus answers NaN or +Inf for the errors of a bad canary
  levels: [on-rails, afk]
  production:
    canary: { errors: 20%, data: { oneOf: [NaN, +Inf] } }
  answers: reject
  expect: { ends: [halted, escalated], reaches: canary, says: 'no data from requests{track="canary"}' }

- name: an outage hits both versions, and stable's newest counts are not in yet
  production:
    canary: { outage: { oneOf: [90%, 100%] }, stableScrapedEvery: { oneOf: [100s, 2m] } }
  expect: { ends: released }

- name: a canary that would be compared with itself is refused at load
  production:
    canary:
      errors: 20%
      settings: { prometheus: { oneOf: [{ canary: stable }, { stable: canary }] } }
  expect: { ends: not-loaded, says: could never show a difference }

- name: thresholds that no canary could cross are refused at load
  production:
    canary:
      errors: 20%
      settings: { errors: { rise: { oneOf: [100%, 500%] } }, ceiling: 100% }
  expect: { ends: not-loaded, says: must be a percentage }

- name: an autoscaler shrinks stable during the canary
  production:
    cluster: { pods: { oneOf: [6, 10] }, shrinksTo: { oneOf: [1, 4] } }
    canary: { errors: { oneOf: [5%, 20%] } }
  expect: { ends: rolled-back, reaches: canary }

- name: the canary passes, and then stable's new pods do not start
  production:
    cluster: { promotedPods: { oneOf: [CrashLoopBackOff, ImagePullBackOff, CreateContainerConfigError] } }
    canary: {}
  expect: { ends: rolled-back }
