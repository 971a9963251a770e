name: context-anchor
version: "3.1.0"
description: Keeps the session's host, task and mission in view, and carries them over ssh
author: hermes-ssh
provides_hooks:
  - pre_llm_call
  - pre_api_request
  - subagent_start
  - subagent_stop
  - on_session_finalize
  - pre_gateway_dispatch
provides_middleware:
  - tool_execution
