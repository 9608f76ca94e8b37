# Fuzzes the library in callsmith.toml on four machines each night, and keeps what they learn.
# Set the repository variable CALLSMITH_GIT to the address of callsmith's repository.
name: Fuzz at night

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: fuzz-at-night

jobs:
  install:
    runs-on: ubuntu-24.04
    steps:
      - id: cached
        uses: actions/cache@v4
        with:
          path: ~/.local/bin/callsmith
          key: callsmith-program-1 # Change this, here and below, to upgrade.
      - if: steps.cached.outputs.cache-hit != 'true'
        run: |
          sudo apt-get update && sudo apt-get install --yes libclang-dev
          cargo install --locked --root ~/.local --git "$SOURCE" callsmith
        env:
          SOURCE: ${{ vars.CALLSMITH_GIT }}

  fuzz:
    needs: install
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        part: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - run: sudo apt-get update && sudo apt-get install --yes clang libclang-dev libclang-rt-dev lld
      - uses: actions/cache/restore@v4
        with:
          path: ~/.local/bin/callsmith
          key: callsmith-program-1
          fail-on-cache-miss: true
      - uses: actions/cache/restore@v4
        with:
          path: callsmith-out
          key: callsmith-campaign-
      - run: rm -f callsmith-out/report.json # Last night's must not stand in for a run that dies.
      # A bug (exit code 1) is for the next job to report.
      - run: callsmith fuzz --time 1h --shard ${{ matrix.part }}/4 || test $? = 1
      - if: ${{ !cancelled() }}
        run: rm -rf callsmith-out/cache
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.part }}
          path: callsmith-out

  merge:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache/restore@v4
        with:
          path: ~/.local/bin/callsmith
          key: callsmith-program-1
          fail-on-cache-miss: true
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          path: parts
      - run: callsmith merge parts/* --sarif bugs.sarif --summary "$GITHUB_STEP_SUMMARY"
      - id: page
        if: ${{ !cancelled() }}
        run: callsmith report
      - if: ${{ !cancelled() && steps.page.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: callsmith-out
          key: callsmith-campaign-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: campaign
          path: callsmith-out
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: bugs.sarif
