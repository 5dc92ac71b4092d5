# Paste this at api.slack.com/apps, under "Create New App", "From a manifest".
display_information:
  name: Belay
  description: Releases merged pull requests, and asks when it should.
features:
  bot_user:
    display_name: belay
  slash_commands:
    - command: /belay
      description: See, halt, resume or roll back releases
      usage_hint: status | halt all | resume all | rollback SERVICE | review
      should_escape: false
oauth_config:
  scopes:
    bot: [chat:write, chat:write.public, commands]
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
