# Runs a plan on the lab. Copy it to .github/workflows/testrig.yml, and set in the repository:
#   variable TESTRIG_ARCHIVE   the URL of your testrig-VERSION-ARCH-linux.tar.gz
#   variable TESTRIG_SHA256    that file's checksum, from SHA256SUMS
#   variable TESTRIG_HUB       as in wss://lab:7420
#   secret   TESTRIG_TOKEN     a runner token
name: testrig

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  testrig:
    # A pull request from a fork gets no secrets.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    # The runner must reach the hub. For a lab on a private network, use one of your own.
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install testrig
        env:
          ARCHIVE: ${{ vars.TESTRIG_ARCHIVE }}
          SHA256: ${{ vars.TESTRIG_SHA256 }}
        # Not in the checkout, which a suite sends to its workers.
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output testrig.tar.gz "$ARCHIVE"
          echo "$SHA256  testrig.tar.gz" | sha256sum --check
          mkdir testrig
          tar -xzf testrig.tar.gz -C testrig --strip-components=1
          echo "$PWD/testrig/bin" >>"$GITHUB_PATH"

      - name: Run the plan
        env:
          TESTRIG_HUB: ${{ vars.TESTRIG_HUB }}
          TESTRIG_TOKEN: ${{ secrets.TESTRIG_TOKEN }}
          # Anyone can choose a branch's name, so it reaches the shell only as a variable.
          REF: ${{ github.head_ref || github.ref_name }}
        # With exec, cancelling the job stops the run. With --hub, an empty variable is an error.
        run: |
          exec testrig run load.toml --hub "$TESTRIG_HUB" --out results \
            --label "ref=$REF" --baseline branch:main

      - name: Show the summary
        if: always()
        run: |
          if [ -f results/summary.md ]; then
            cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
          fi

      - name: Keep junit.xml, report.html and the other results
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: testrig-results
          path: results/
