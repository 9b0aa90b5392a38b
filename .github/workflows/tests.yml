name: tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # weekly, against the newest release of each dependency

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install nvcc
        run: |
          tools/install-nvcc "$RUNNER_TEMP/cuda"
          echo "$RUNNER_TEMP/cuda/bin" >> "$GITHUB_PATH"
      - run: .ci/run
