"""A scripted model on loopback, for Hermes, Claude Code and Codex.

FOLDER/script.json maps a piece of a user's message to the model's steps in that
turn. A step is a list of [tool, arguments]; after the last, the model says "Done."
Each request that offers tools is added to FOLDER/requests.jsonl.
"""

import itertools
import json
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
taken = Counter()
ids = itertools.count()


def typed(message):
    """What a user wrote, without the header that follows it."""
    content = message.get("content") if message.get("role") == "user" else None
    parts = [{"text": content}] if isinstance(content, str) else content or []
    return " ".join(p.get("text", "").split("[AGENT CONTEXT]")[0] for p in parts)


def next_calls(request):
    script = json.loads((FOLDER / "script.json").read_text())
    for message in reversed(request.get("messages") or request["input"]):
        for cue, steps in script.items():
            if cue in typed(message):
                taken[cue] += 1
                step = steps[taken[cue] - 1 : taken[cue]]
                return [
                    (f"call_{next(ids)}", *call) for calls in step for call in calls
                ]
    return []


def chat_message(calls, text):
    tool_calls = [
        {
            "index": index,
            "id": id,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args)},
        }
        for index, (id, name, args) in enumerate(calls)
    ]
    said = {"tool_calls": tool_calls} if calls else {"content": text}
    return {"role": "assistant", **said}, "tool_calls" if calls else "stop"


def chat_events(calls, text):
    message, reason = chat_message(calls, text)
    for choice in [{"delta": message}, {"delta": {}, "finish_reason": reason}]:
        yield {"id": "c", "model": "mock", "choices": [{"index": 0, **choice}]}


def anthropic_events(calls, text):
    usage = {"input_tokens": 1, "output_tokens": 1}
    start = {"id": f"m{next(ids)}", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": {**start, "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": id, "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(args)},
        )
        for id, name, args in calls
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": reason, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(calls, text):
    yield {"type": "response.created", "response": {"id": "r"}}
    said = [{"type": "output_text", "text": text}]
    items = [
        {
            "type": "function_call",
            "call_id": id,
            "namespace": name.rpartition(".")[0] or None,
            "name": name.rpartition(".")[2],
            "arguments": json.dumps(args),
        }
        for id, name, args in calls
    ] or [{"type": "message", "role": "assistant", "content": said}]
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 50_000, "output_tokens": 0, "total_tokens": 50_000}
    yield {"type": "response.completed", "response": {"id": "r", "usage": usage}}


APIS = {
    "/v1/chat/completions": chat_events,
    "/v1/messages": anthropic_events,
    "/v1/responses": responses_events,
}


class Model(BaseHTTPRequestHandler):
    def answer(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.answer("application/json", json.dumps({"data": [{"id": "mock"}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = APIS.get(self.path.split("?")[0])
        if not events:
            return self.send_error(404)
        # Titles and summaries are asked for without tools. This one loses the goal.
        calls, text = [], "Earlier work"
        if request.get("tools"):
            with open(FOLDER / "requests.jsonl", "a") as log:
                log.write(json.dumps(request) + "\n")
            calls, text = next_calls(request), "Done."
        if not request.get("stream"):
            message, reason = chat_message(calls, text)
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return self.answer("application/json", json.dumps({"choices": [choice]}))
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events(calls, text)
        ]
        self.answer("text/event-stream", "".join(lines))


ThreadingHTTPServer(("127.0.0.1", 8080), Model).serve_forever()
