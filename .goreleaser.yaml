# `make release` runs this as a snapshot, so that it needs no tag, token or network.
version: 2
project_name: nsonboard
snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  # The flags are the image's too, so that it holds the program which the SBOM describes.
  - main: ./cmd/nsonboard
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs, charts/nsonboard] # the manual links to the chart's files
    format_overrides: [{goos: windows, formats: [zip]}]

sboms:
  - artifacts: archive
    env: [SYFT_CHECK_FOR_APP_UPDATE=false, SYFT_FILE_METADATA_CATALOGER_ENABLED=true]
    args: [$artifact, --output, spdx-json=$document]

checksum:
  name_template: checksums.txt
  extra_files: [{glob: bin/stage/*}]

krews:
  - repository: {owner: nsonboard, name: krew-index}
    skip_upload: true
    url_template: "{{ .Env.DOWNLOADS }}/{{ .ArtifactName }}"
    homepage: https://github.com/nsonboard/nsonboard
    short_description: See, preview and mend namespace onboarding
    description: Shows why a namespace is not Active, what an edit of a Component would change, and whether nsonboard is healthy.
    caveats: |
      For completion, link it under the name that kubectl looks for:
        ln -s kubectl-nsonboard "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-nsonboard"

changelog: {disable: true}
