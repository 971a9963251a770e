"""Makes every package from the wheel that maturin built, so all hold the same programs.

contrib/package runs it: assemble.py WHEEL WORK_FOLDER OUTPUT_FOLDER
"""

from __future__ import annotations

import email.utils
import gzip
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import textwrap
import time
from pathlib import Path

import notices

NAME = "hermes-ssh"
DOCS = Path("share/doc") / NAME
MAINTAINER = "{} <{}>".format(
    os.environ.get("DEBFULLNAME", "The hermes-ssh contributors"),
    os.environ.get("DEBEMAIL", "maintainer@hermes-ssh.invalid"),
)
DESCRIPTION = (
    "hermes-ssh carries an AI agent's session and task to the servers that it reaches,"
    " keeps a record of what changed on each, and tells the agent before it acts."
    ' Run "hermes-anchor setup" as each user who wants it.'
)
BUILD_TIME = int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))


def run(*command: str | Path, env: dict[str, str] | None = None) -> bytes:
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def make_prefix(programs: Path, prefix: Path) -> None:
    """Lays out bin/ and share/, as they go into ~/.local or /usr/local."""
    shutil.copytree(programs, prefix / "bin")
    for program in files_in(prefix / "bin"):
        program.chmod(0o755)
    # The programs must neither read nor change the builder's own set-up.
    env = {"PATH": str(prefix / "bin"), "HOME": str(prefix.parent / "home")}
    run("hermes-anchor", "manual", prefix / "share/man/man1", env=env)
    for shell, files in {
        "bash": [
            f"bash-completion/completions/{name}" for name in ("hermes-anchor", NAME)
        ],
        "fish": [
            f"fish/vendor_completions.d/{name}.fish" for name in ("hermes-anchor", NAME)
        ],
        "zsh": ["zsh/site-functions/_hermes-anchor"],
    }.items():
        script = run("hermes-anchor", "completions", shell, env=env)
        if os.fsencode(prefix) in script:
            sys.exit(f"could not package the {shell} completions: they name {prefix}")
        for file in files:
            write(prefix / "share" / file, script)
    like_ssh = b'#compdef hermes-ssh=ssh\n_ssh "$@"\n'
    write(prefix / "share/zsh/site-functions/_hermes-ssh", like_ssh)
    for document in [Path("README.md"), Path("LICENSE"), *Path("docs").glob("*.md")]:
        write(prefix / DOCS / document, document.read_bytes())
    write(prefix / DOCS / notices.FILE, notices.collect().encode())


def make_wheel(unpacked: Path, prefix: Path, output: Path) -> Path:
    """Adds the man pages, the completions and the licences to maturin's wheel."""
    [data], [info] = unpacked.glob("*.data"), unpacked.glob("*.dist-info")
    without_docs = shutil.ignore_patterns("doc")
    shutil.copytree(prefix / "share", data / "data/share", ignore=without_docs)
    shutil.copy(prefix / DOCS / notices.FILE, info / "licenses")
    run(sys.executable, "-m", "wheel", "pack", unpacked, "--dest-dir", output)
    [wheel] = output.glob("*.whl")
    return wheel


def make_tarball(prefix: Path, version: str, output: Path) -> Path:
    system = "macos" if sys.platform == "darwin" else "linux"
    top = f"{NAME}-{version}-{system}-{platform.machine()}"
    path = output / f"{top}.tar.gz"
    packed = gzip.GzipFile(path, "wb", mtime=BUILD_TIME)
    with packed, tarfile.open(fileobj=packed, mode="w") as archive:
        # No folders: unpacking those would change the modes of the user's own.
        for file in files_in(prefix):
            entry = tarfile.TarInfo(f"{top}/{file.relative_to(prefix)}")
            entry.size, entry.mtime = file.stat().st_size, BUILD_TIME
            entry.mode = 0o755 if file.parent.name == "bin" else 0o644
            with file.open("rb") as content:
                archive.addfile(entry, content)
    return path


def compress(file: Path) -> None:
    packed = gzip.compress(file.read_bytes(), mtime=0)
    write(file.with_name(file.name + ".gz"), packed)
    file.unlink()


def lay_out_for_debian(usr: Path, version: str) -> None:
    (usr / "share/zsh/site-functions").rename(usr / "share/zsh/vendor-completions")
    docs = usr / DOCS
    (docs / "LICENSE").rename(docs / "copyright")
    with (docs / "copyright").open("a") as copyright_file:
        copyright_file.write(f"\nThe libraries' licences are in {notices.FILE}.gz.\n")
    changelog = (
        f"{NAME} ({version}) unstable; urgency=medium\n\n  * Version {version}.\n\n"
        f" -- {MAINTAINER}  {email.utils.formatdate(BUILD_TIME).replace('-0000', '+0000')}\n"
    )
    write(docs / "changelog", changelog.encode())
    for file in [*files_in(usr / "share/man"), docs / "changelog", docs / notices.FILE]:
        compress(file)


def make_deb(prefix: Path, version: str, root: Path, output: Path) -> Path:
    shutil.copytree(prefix, root / "usr")
    lay_out_for_debian(root / "usr", version)
    files = files_in(root)
    architecture = run("dpkg", "--print-architecture").decode().strip()
    control = f"""\
Package: {NAME}
Version: {version}
Architecture: {architecture}
Maintainer: {MAINTAINER}
Installed-Size: {sum(file.stat().st_size // 1024 + 1 for file in files)}
Depends: libc6 (>= 2.17)
Recommends: openssh-client
Section: net
Priority: optional
Description: drop-in ssh that carries an AI agent's context
{textwrap.fill(DESCRIPTION, 78, initial_indent=" ", subsequent_indent=" ")}
"""
    write(root / "DEBIAN/control", control.encode())
    write(root / "DEBIAN/md5sums", checksums("md5", files, root))
    path = output / f"{NAME}_{version}_{architecture}.deb"
    # An older dpkg cannot read zstd, which is Ubuntu's default.
    run("dpkg-deb", "--root-owner-group", "-Zxz", "--build", root, path)
    return path


def checksums(algorithm: str, files: list[Path], folder: Path) -> bytes:
    lines = []
    for file in files:
        digest = hashlib.new(algorithm, file.read_bytes()).hexdigest()
        lines.append(f"{digest}  {file.relative_to(folder)}\n")
    return "".join(lines).encode()


def main(wheel: Path, work: Path, output: Path) -> None:
    os.umask(0o022)
    run(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", work / "wheel")
    [unpacked] = (work / "wheel").iterdir()
    [programs] = unpacked.glob("*.data/scripts")
    prefix, made = work / "prefix", work / "made"
    make_prefix(programs, prefix)
    version = run(prefix / "bin" / NAME, "--version").decode().split()[-1]

    made.mkdir()
    packages = [make_wheel(unpacked, prefix, made), make_tarball(prefix, version, made)]
    if sys.platform == "linux" and shutil.which("dpkg-deb"):
        # With a tilde, a pre-release sorts before its release.
        packages.append(make_deb(prefix, version.replace("-", "~"), work / "deb", made))
    elif sys.platform == "linux":
        print("No .deb was made, as dpkg-deb is not installed.", file=sys.stderr)
    write(made / "SHA256SUMS", checksums("sha256", packages, made))
    for file in files_in(made):
        print(shutil.copyfile(file, output / file.name))


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"could not make the packages: {error}")
