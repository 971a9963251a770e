"""Runs Claude Code for one prompt, and approves whatever it asks, as a user might.

The arguments are the prompt, then the command. It prints each command that was asked about.
"""

import json
import subprocess
import sys

OPTIONS = "-p --verbose --input-format stream-json --output-format stream-json"

claude = subprocess.Popen(
    [*sys.argv[2:], *OPTIONS.split(), "--permission-prompt-tool", "stdio"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    text=True,
)


def send(message):
    print(json.dumps(message), file=claude.stdin, flush=True)


send({"type": "user", "message": {"role": "user", "content": sys.argv[1]}})
for line in claude.stdout:
    event = json.loads(line)
    if event["type"] == "control_request":
        tool_input = event["request"]["input"]
        print(tool_input["command"])
        answer = {"behavior": "allow", "updatedInput": tool_input}
        response = {"subtype": "success", "request_id": event["request_id"]}
        send({"type": "control_response", "response": {**response, "response": answer}})
    elif event["type"] == "result":
        claude.stdin.close()
sys.exit(claude.wait())
