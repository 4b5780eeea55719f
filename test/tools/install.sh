#!/usr/bin/env bash
# Installs one pinned tool into the folder BIN. The Makefile calls it.
#
#   install.sh go          BIN VERSION GO_PACKAGE
#   install.sh conda-or-go BIN VERSION CONDA_PACKAGE GO_PACKAGE
#   install.sh kubernetes  BIN VERSION
set -euo pipefail

method=$1 bin=$2 version=$3

has_micromamba() { command -v micromamba >/dev/null; }

from_go() { GOBIN=$bin go install "$1@v$version"; }

from_conda() {
  rm -rf "$(dirname "$bin")"
  micromamba create --yes --quiet --prefix "$(dirname "$bin")" --override-channels --channel conda-forge "${@/%/=$version}"
}

# Kubernetes finds its k8s.io/* modules through replace directives, which only hold in a
# main module. So make one that points each at its published twin.
build_kubernetes() (
  release=$1 output=$2
  shift 2
  echo "Building $* $release from source, once. This takes several minutes." >&2
  mkdir -p "$output"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work"
  go mod init controlplane
  upstream=$(go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@$release")
  awk '$2 == "=>" && $3 ~ /^\.\/staging/ {print $1}' "$upstream" | while read -r module; do
    go mod edit -replace "$module=$module@v0.${release#v1.}"
  done
  go mod edit -require "k8s.io/kubernetes@$release"
  CGO_ENABLED=0 go build -mod=mod -ldflags "-X k8s.io/component-base/version.gitVersion=$release" \
    -o "$output/" "${@/#/k8s.io/kubernetes/cmd/}"
)

# envtest's assets have no kube-controller-manager, and without one no namespace finishes
# deleting. Where it is missing, build the one that matches the API server.
from_assets() {
  local assets program manager release
  assets=$(cd "$1" && pwd)
  mkdir -p "$bin"
  for program in kube-apiserver kubectl; do
    [ -x "$assets/$program" ] || { echo "$assets has no $program" >&2; exit 1; }
    ln -sf "$assets/$program" "$bin/$program"
  done
  manager=$assets/kube-controller-manager
  if [ ! -x "$manager" ]; then
    release=$("$assets/kube-apiserver" --version | grep -oE 'v1\.[0-9]+\.[0-9]+')
    manager=${bin%/*/bin}/kube-controller-manager-${release#v}/bin/kube-controller-manager
    [ -x "$manager" ] || build_kubernetes "$release" "$(dirname "$manager")" kube-controller-manager
  fi
  ln -sf "$manager" "$bin/kube-controller-manager"
}

case $method in
go) from_go "$4" ;;
conda-or-go) if has_micromamba; then from_conda "$4"; else from_go "$5"; fi ;;
kubernetes)
  if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
    from_assets "$KUBEBUILDER_ASSETS"
  elif [ -n "${KUBERNETES_FROM_SOURCE:-}" ]; then
    build_kubernetes "v$version" "$bin" kube-apiserver kube-controller-manager kubectl
  elif has_micromamba; then
    from_conda kubernetes-server kubernetes-client
  else
    # envtest is not published for every patch release.
    assets=$(go run "sigs.k8s.io/controller-runtime/tools/setup-envtest@v$SETUP_ENVTEST_VERSION" \
      use "${version%.*}.x" --bin-dir "$(dirname "$bin")/envtest" --print path)
    from_assets "$assets"
  fi
  ;;
*) echo "unknown method $method" >&2; exit 2 ;;
esac
