# Runs the bugs and the corpus that nightly.yml has saved against each pull request.
# Run that workflow once first: it also builds the program.
name: Replay

on: pull_request

permissions:
  contents: read

jobs:
  replay:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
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
          fail-on-cache-miss: true
      - run: callsmith replay --summary "$GITHUB_STEP_SUMMARY"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: callsmith-out/findings
