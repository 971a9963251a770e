"""Has two chats talk to Hermes's gateway at once, then prints each one's /anchor."""

import asyncio
import json

from gateway.config import Platform
from gateway.platforms.base import MessageEvent
from gateway.run import GatewayRunner
from gateway.session import SessionSource
from hermes_cli.plugins import discover_plugins


async def chat(gateway, name, request):
    source = SessionSource(Platform.TELEGRAM, chat_id=name, user_id=name)
    await gateway._handle_message(MessageEvent(text=request, source=source))
    return MessageEvent(text="/anchor", source=source)


async def main():
    discover_plugins()
    gateway = GatewayRunner()
    commands = await asyncio.gather(
        chat(gateway, "alice", "Repair the printer"),
        chat(gateway, "bob", "Renew the certificate"),
    )
    for command in commands:
        print(json.dumps(await asyncio.create_task(gateway._handle_message(command))))


asyncio.run(main())
