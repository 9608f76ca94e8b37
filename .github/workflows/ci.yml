name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - run: cargo xtask ci

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: cargo xtask package
      - id: matrix
        run: |
          matrix=$(cargo xtask matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: target/dist

  suite:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.package.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: package
      - run: sudo apt-get update && sudo apt-get install --yes ./callsmith_*.deb
      - run: callsmith test --shard "$SHARD" --seed "$GITHUB_RUN_NUMBER" --out "shards/$INDEX"
        env:
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ strategy.job-index }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ strategy.job-index }}
          path: |
            shards
            !shards/*/cache

  results:
    needs: [package, suite]
    if: ${{ !cancelled() && needs.package.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: package
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - run: sudo tar -xzf callsmith-*.tar.gz -C /usr/local
      - run: callsmith merge shards/* --junit callsmith-out/junit.xml --summary "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        run: callsmith report
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: callsmith-out
