# For .github/workflows. Set the variable REHEARSE_GIT_URL to Rehearse's repository, and put in your app's commands.
name: QA
on: [push, pull_request]
permissions:
  contents: read

jobs:
  qa:
    # This image has Chrome and Rust.
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - id: binary
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/rehearse
          key: rehearse-v0.1.0
      - if: steps.binary.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$URL"
        env:
          URL: ${{ vars.REHEARSE_GIT_URL }}
      - run: npm ci
      - run: >-
          rehearse run --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          --start 'npm start' --wait-for http://localhost:3000
          --junit reports/junit.xml --html reports/index.html
        env:
          APP_PASSWORD: ${{ secrets.APP_PASSWORD }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: qa-${{ matrix.shard }}
          path: reports
