name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # to meet a new kcp without a change here

permissions:
  contents: read

jobs:
  pinned:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache-dependency-path: "**/*.sum"}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/bindery
          key: servers-${{ hashFiles('internal/launcher/pins/*') }}
      - run: .ci/run

  current-kcp:
    if: github.event_name != 'pull_request' # a new kcp is no fault of theirs
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache-dependency-path: "**/*.sum"}
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/bindery
          key: servers-${{ hashFiles('internal/launcher/pins/*') }}
      - name: Download the current kcp release
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # The latest by date can be a patch of an old line.
          tag=$(gh release list --repo kcp-dev/kcp --exclude-drafts --exclude-pre-releases --json tagName --jq '.[].tagName' | grep '^v' | sort -V | tail -1)
          gh release download "$tag" --repo kcp-dev/kcp --pattern 'kcp_*_linux_amd64.tar.gz' --pattern 'kcp_*_checksums.txt'
          sha256sum --check --ignore-missing kcp_*_checksums.txt
          tar -xzf kcp_*_linux_amd64.tar.gz bin/kcp
          echo "KCP_BINARY=$PWD/bin/kcp" >> "$GITHUB_ENV"
      - run: make test

  upgrade:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0} # for the release's source
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache-dependency-path: "**/*.sum"}
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/bindery
          key: servers-${{ hashFiles('internal/launcher/pins/*') }}
      - run: make test-upgrade

  packages:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0} # for the version
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache: false}
      - run: make dist
      - run: docker build -f deploy/Dockerfile -t bindery .
      - run: docker run --rm --read-only bindery version
