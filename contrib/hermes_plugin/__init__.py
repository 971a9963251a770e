"""The context-anchor plugin of hermes-ssh. `hermes-anchor setup` installs it.

It passes Hermes's events to `hermes-anchor hook`, which holds the logic.
"""

from __future__ import annotations

import functools
import importlib
import json
import logging
import os
import shlex
import subprocess
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Links to hermes-anchor, and to hermes-ssh under the name ssh.
BIN = Path(__file__).absolute().parent / "bin"
TIME_LIMIT = 3
# The arguments and results that the hook reads. Contents and output are not sent.
ARGUMENTS = ["command", "workdir", "background", "mode", "path", "patch", "url", "urls"]
MEMORY_ARGUMENTS = ["action", "content", "old_text", "operations"]
RESULTS = ["exit_code", "success", "staged", "title"]
# Hermes shows the model only the start of a very long result.
LONGEST_SHOWN = 50_000

log = logging.getLogger(__name__)


@dataclass
class Call:
    """A tool call in progress."""

    session: str
    identity: tuple[str, str]
    carries_context: bool = False
    cwd: str | None = None


running: ContextVar[Call | None] = ContextVar("anchor_call", default=None)
gateway_session: ContextVar[Callable[[], str] | None] = ContextVar(
    "anchor_gateway_session", default=None
)


def ask(event: str, session: str, **fields: Any) -> Json:
    """The hook's answer, which is empty after any failure."""
    try:
        terminal = {
            key: os.environ.get(f"TERMINAL_{key.upper()}", "")
            for key in ("ssh_host", "ssh_user", "ssh_port")
        }
        terminal["backend"] = os.environ.get("TERMINAL_ENV", "")
        message = {"event": event, "session": session, "terminal": terminal, **fields}
        done = subprocess.run(
            [BIN / "hermes-anchor", "hook", "hermes"],
            input=json.dumps(message, ensure_ascii=False).encode(errors="replace"),
            env={**os.environ, "HERMES_HOME": str(BIN.parents[2])},
            capture_output=True,
            timeout=TIME_LIMIT,
            check=False,
        )
        if done.stderr:
            log.warning("%s", done.stderr.decode(errors="replace").strip())
        return dict(json.loads(done.stdout or "{}"))
    except (OSError, subprocess.SubprocessError, TypeError, ValueError) as error:
        log.warning("could not call hermes-anchor: %s", error)
        return {}


def on_turn(session_id: str = "", user_message: Any = "", **_: Any) -> Json | None:
    # Hermes adds no context to a message with pictures; a tool's result brings it.
    unread = isinstance(user_message, list)
    if unread:
        parts = (part for part in user_message if isinstance(part, dict))
        user_message = "\n".join(part.get("text", "") for part in parts)
    answer = ask("prompt", session_id, text=user_message, unread=unread)
    return answer if "context" in answer else None


def on_subagent(
    parent_session_id: str = "",
    child_session_id: str = "",
    child_goal: str = "",
    **_: Any,
) -> None:
    ask("subagent", child_session_id, parent=parent_session_id, text=child_goal)


def around_tool(
    tool_name: str,
    args: Json,
    next_call: Callable[[Json], Any],
    session_id: str = "",
    tool_call_id: str = "",
    **_: Any,
) -> Any:
    outer = running.get()
    # A script of execute_code calls tools without a session, and reads the results.
    by_script = not session_id
    session = session_id or (outer.session if outer else "")
    call = Call(session, (tool_name, tool_call_id))
    # Parallel calls come through twice.
    if outer and (outer.session, outer.identity) == (session, call.identity):
        return next_call(args)
    if tool_name == "terminal":
        answer = ask("command", session, text=args.get("command"))
        call.carries_context = bool(session) and answer.get("enabled", True)
    token, start = running.set(call), time.monotonic()
    try:
        result = next_call(args)
    finally:
        running.reset(token)

    outcome, is_whole = read_result(result)
    wanted = MEMORY_ARGUMENTS if tool_name == "memory" else ARGUMENTS
    summary = {key: outcome[key] for key in RESULTS if key in outcome}
    header = ask(
        "tool",
        session,
        tool=tool_name,
        args={key: args[key] for key in wanted if key in args},
        result={**summary, "error": bool(outcome.get("error"))},
        cwd=call.cwd,
        duration_ms=round((time.monotonic() - start) * 1000),
        unread=by_script or not is_whole or len(result) > LONGEST_SHOWN,
    ).get("context")
    if not header:
        return result
    # A key, not trailing text, which would hide a failure from Hermes.
    return json.dumps({**outcome, "agent_context": header}, ensure_ascii=False)


def read_result(result: Any) -> tuple[Json, bool]:
    """The JSON object that a result starts with, and whether that is all of it."""
    try:
        outcome, end = json.JSONDecoder().raw_decode(result)
    except (TypeError, ValueError, RecursionError):
        return {}, False
    if not isinstance(outcome, dict):
        return {}, False
    return outcome, not result[end:].strip()


def with_session(run: Callable[..., Any], local: type) -> Callable[..., Any]:
    """Makes a method that runs the terminal's commands set the session and PATH.

    Hermes restores one environment for all sessions before each command, so both
    must be set in the command. That is done here, after Hermes's approval: its deny
    rules match whole commands, and would miss one changed in the middleware.
    """

    @functools.wraps(run)
    def wrapped(self: Any, command: str, *args: Any, **kwargs: Any) -> Any:
        call = running.get()
        if not (call and call.carries_context):
            return run(self, command, *args, **kwargs)
        call.cwd = kwargs.get("cwd") or call.cwd
        if not isinstance(self, local):
            return run(self, command, *args, **kwargs)
        links = shlex.quote(str(BIN))
        exports = (
            f"export HERMES_SESSION_ID={shlex.quote(call.session)}; "
            f'case "$PATH" in {links}:*) ;; *) export PATH={links}:"$PATH" ;; esac; '
        )
        started = run(self, exports + command, *args, **kwargs)
        # A background process is listed under its command.
        if hasattr(started, "command"):
            started.command = command
        return started

    return wrapped


def wire_terminal() -> None:
    try:
        base = importlib.import_module("tools.environments.base").BaseEnvironment
        local = importlib.import_module("tools.environments.local").LocalEnvironment
        registry = importlib.import_module("tools.process_registry").ProcessRegistry
        base.execute = with_session(base.execute, local)
        registry.spawn_local = with_session(registry.spawn_local, registry)
    except (ImportError, AttributeError) as error:
        log.warning("ssh will not carry context in this version of Hermes: %s", error)


def on_gateway_message(event: Any = None, session_store: Any = None, **_: Any) -> None:
    # Looked up only for /anchor: this hook also sees senders who are turned away.
    gateway_session.set(
        lambda: str(session_store.get_or_create_session(event.source).session_id)
    )


def show(ctx: Any, _arguments: str) -> str:
    """/anchor. Hermes does not tell a command which session it was typed in."""
    in_gateway = gateway_session.get()
    cli = getattr(getattr(ctx, "_manager", None), "_cli_ref", None)
    session = in_gateway() if in_gateway else getattr(cli, "session_id", "")
    if not session:
        return "Could not tell the session. Ask the agent to run `hermes-anchor show`."
    header = ask("show", session).get("context")
    return str(header or "There is no header. `hermes-anchor doctor` says why.")


def register(ctx: Any) -> None:
    wire_terminal()
    ctx.register_hook("pre_llm_call", on_turn)
    ctx.register_hook("subagent_start", on_subagent)
    ctx.register_hook("pre_gateway_dispatch", on_gateway_message)
    ctx.register_middleware("tool_execution", around_tool)
    ctx.register_command(
        "anchor", functools.partial(show, ctx), "Show this session's context header"
    )
