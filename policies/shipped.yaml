# Belay's own rules. Yours, in policy.yaml, are added to these.
# The strictest matching rule wins, no match asks, and a rule that errors denies.
rules:
  - name: look-freely
    when: action.effect != 'change'
    then: allow
    why: it changes nothing

  - name: clean-release
    when: action.name in ['canary', 'manifest.update', 'deploy', 'control']
    then: allow
    why: the evidence is in, and any failed test is a proven flake

  - name: coding-branch
    when: action.name in ['branch.push', 'draft.push', 'pull-request.open', 'task.ask', 'task.permit', 'task.checkpoint']
    then: allow
    why: it touches only Belay's own branch, and only a person can merge that

  - name: migrations
    when: action.effect == 'change' && size(change.migrations) > 0
    then: ask
    why: the change touches migrations, so Belay will not roll it back by itself

  - name: first-deploy
    when: action.effect == 'change' && environment.first
    then: ask
    why: there is no verified version to fall back on

  - name: judges-changed
    when: action.effect == 'change' && size(change.judges) > 0
    then: ask
    why: the change edits the scripts or CI files that judge it

  - name: not-merged
    when: action.effect == 'change' && !change.merged
    then: ask
    why: the commit is not on the release branch

  - name: no-pull-request
    when: action.effect == 'change' && size(change.unreviewed) > 0
    then: ask
    why: a commit reached the branch without a merged pull request

  - name: inconclusive-canary
    when: action.effect == 'change' && environment.canary == 'inconclusive'
    then: ask
    why: the canary gave too little evidence to promote on

  - name: production-drift
    when: action.effect == 'change' && environment.production && environment.drifted
    then: ask
    why: production is not on its verified version, which may be someone's hotfix

  - name: no-schema-changes
    when: action.name == 'schema.alter'
    then: deny
    why: schemas change only through reviewed migrations

  - name: no-monitoring-changes
    when: action.name == 'monitoring.alter'
    then: deny
    why: an agent must not change what watches it
