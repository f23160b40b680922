name: macOS
on: [push, pull_request]

jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo test --locked --no-fail-fast
      - run: cargo run --locked --release -- doctor
        if: ${{ !cancelled() }}
