name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      # Debian 12 packages all three versions of clang that the tests use.
      image: rust:1.95-bookworm
      # The GPU bundle's test hides the checkout, in a mount namespace of its own.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install what setup needs
        run: |
          apt-get update -qq && apt-get install -y -qq python3-venv
          rustup component add clippy rustfmt
      - run: cargo xtask ci
