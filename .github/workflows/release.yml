# For a tag such as v0.3.0, publishes the static program, the function app's zip and the wheels.
# It has never been run, and nothing has been built for macOS or Windows.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          args: --profile dist --out wheels
          manylinux: 2_28
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheels/*.whl

  release:
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
          mkdir release
          cp "$(.ci/build-static)" release/report-fanout-x86_64-linux

      - uses: actions/download-artifact@v4
        with:
          pattern: wheel-*
          merge-multiple: true
          path: release

      - name: Try it on the sample, and package it
        run: |
          program=release/report-fanout-x86_64-linux
          .ci/try-program "$program"
          "$program" package --out dist
          mv dist.zip release/report-fanout-function-app.zip
          (cd release && sha256sum -- report?fanout-* >SHA256SUMS)

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*
