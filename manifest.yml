display_information:
  name: Taskthread
  description: Post an objective. It plans, works through the tasks in the thread, and answers.
  background_color: "#1f3a5f"
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: Taskthread
    always_online: true
  shortcuts:
    - name: Run as objective
      type: message
      callback_id: run_as_objective
      description: Start a run on this message
  slash_commands:
    - command: /taskthread
      description: Runs, spend, settings and schedules
      usage_hint: help | status | stop all | every weekday at 9:00 OBJECTIVE
      should_escape: true
oauth_config:
  scopes:
    bot:
      # Hear objectives and steers, and catch up on missed ones.
      - channels:history
      - groups:history
      - im:history
      - mpim:history
      # List the bot's own conversations, and tell the general and shared ones.
      - channels:read
      - groups:read
      - im:read
      - mpim:read
      - chat:write
      - commands # /taskthread and the shortcut
      - files:read # attachments
      - files:write # what tasks share
      - reactions:read # stop reactions, 👍 and 👎
      - reactions:write # acknowledge a "thanks"
      - users:read # tell members from guests
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - member_joined_channel
      - member_left_channel # take a channel's runs off the leaver's home tab
      - message.channels
      - message.groups
      - message.im
      - message.mpim
      - reaction_added
      - reaction_removed
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
