name: context-anchor
version: "3.0.0"
description: Keeps the session's host, task and mission in view, and carries them over ssh
author: hermes-ssh
provides_hooks:
  - pre_llm_call
  - subagent_start
  - pre_gateway_dispatch
