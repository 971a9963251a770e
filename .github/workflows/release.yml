# Builds and tests the packages. For a tag, it attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag names Cargo.toml's version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - name: Run the tests that need no lab
        if: runner.os == 'macOS'
        run: cargo test --locked
      - name: Build the packages
        run: SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) contrib/package
      - name: Install each package in a lab
        if: runner.os == 'Linux'
        run: tests/packages
      - name: Install the wheel, and set this Mac up
        if: runner.os == 'macOS'
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index dist/*.whl
          export HOME="$RUNNER_TEMP/home" PATH="$RUNNER_TEMP/venv/bin:$PATH" SHELL=/bin/zsh
          mkdir "$HOME"
          hermes-anchor setup --proxy --agent claude-code --yes
          hermes-anchor setup --yes
          hermes-anchor doctor
          # The block applies only if hermes-ssh could read the arguments of Apple's ssh.
          /usr/bin/ssh -F "$HOME/.ssh/config" -G web1 | grep 'hermes-ssh --proxy'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: |
            dist/
            !dist/SHA256SUMS
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Create the draft
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- hermes* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
