"""The licences of the libraries in the programs. Most ask to be passed on with them."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from typing import Any

FILE = "THIRD-PARTY-NOTICES"
LICENCE_FILE = re.compile(
    r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE
)
INTRODUCTION = """\
hermes-ssh is built with Rust's standard library (MIT OR Apache-2.0), with SQLite (in the
public domain), and with these crates, each unchanged. Their source is in Rust's package
registry under the same name and version. Their licence files follow the list.
"""
RULE = "=" * 80


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def crates() -> list[dict[str, Any]]:
    """The crates that are linked for this machine, as `cargo metadata` describes them."""
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    known = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    # Ours alone has no source.
    others = [crate for crate in known if crate["source"]]
    return [
        crate for crate in others if (crate["name"], "v" + crate["version"]) in linked
    ]


def licence_texts(crate: dict[str, Any]) -> list[str]:
    files = sorted(Path(crate["manifest_path"]).parent.iterdir())
    files = [file for file in files if LICENCE_FILE.match(file.name) and file.is_file()]
    return [file.read_text("utf-8", "replace").strip("\n") for file in files]


def collect() -> str:
    listed = []
    users_of_text: dict[str, list[str]] = {}
    for crate in crates():
        name, texts = f"{crate['name']} {crate['version']}", licence_texts(crate)
        line = f"{name}: {crate['license']}"
        if not texts:
            line += f" (it ships no licence file; see {crate['repository']})"
        listed.append(line)
        for text in texts:
            users_of_text.setdefault(text, []).append(name)
    parts = [INTRODUCTION.strip(), "\n".join(listed)]
    for text, users in users_of_text.items():
        parts.append("\n".join([RULE, *users, RULE, "", text]))
    return "\n\n".join(parts) + "\n"
