# Builds and tests wheels and binaries for Linux and macOS. A tag such as v0.2.0 also attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST_VERSION: "1.100"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUST_VERSION }}
          manylinux: "2_28"
          args: --release --out wheels
      - name: Install OpenMP for LightGBM and XGBoost
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Test the wheel
        run: .ci/wheel wheels/*.whl
      # Stored fits are keyed by the executable, so the archive gets the same bytes as the wheel.
      - name: Archive the wheel's binary
        run: |
          mkdir dist "foldwise-$TARGET"
          cp wheels/*.whl dist
          unzip -j wheels/*.whl '*.data/scripts/foldwise' -d "foldwise-$TARGET"
          cp README.md LICENSE-* "foldwise-$TARGET"
          "foldwise-$TARGET/foldwise" --version
          tar -czf "dist/foldwise-$TARGET.tar.gz" "foldwise-$TARGET"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          rust-toolchain: ${{ env.RUST_VERSION }}
          args: --out dist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [build, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Check that the tag is the version in Cargo.toml
        run: test -f "foldwise-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Create a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum foldwise-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes foldwise-* SHA256SUMS
