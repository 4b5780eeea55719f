package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// goInstall publishes the work tree as v0.0.1 in a git repository of its own, and installs from
// there. The module cache is a new one, filled from the usual one, so that the made-up version
// is not kept. The build flags are the image's, and share its build cache.
const goInstall = `set -euo pipefail
git init --quiet repository
git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard |
  tar -C "$CHECKOUT" --null --ignore-failed-read -T - -cf - | tar -C repository -xf -
git -C repository add --all
git -C repository -c user.name=test -c user.email=test@example.com commit --quiet --message release
git -C repository tag v0.0.1

git config --global "url.file://$PWD/repository.insteadOf" https://github.com/nsonboard/nsonboard
export GIT_ALLOW_PROTOCOL=file GOPRIVATE=github.com/nsonboard/nsonboard GOSUMDB=off
export GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
GOMODCACHE=$PWD/modules GOBIN=$PWD CGO_ENABLED=0 \
  go install -modcacherw -trimpath github.com/nsonboard/nsonboard/cmd/nsonboard@v0.0.1
rm -rf repository modules`

func TestGoInstallGivesAServerThatOnboards(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	dir := t.TempDir()
	_, err := harness.Command{Path: "bash", Args: []string{"-c", goInstall}, Dir: dir, Env: []string{
		"CHECKOUT=" + harness.Path(), "GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"), "GIT_CONFIG_SYSTEM=" + os.DevNull,
	}}.Run(t.Context())
	s.Must(err)

	binary := filepath.Join(dir, "nsonboard")
	version, err := harness.Command{Path: binary, Args: []string{"version"}}.Run(t.Context())
	s.Must(err)
	if !strings.Contains(version.Stdout, ", build v0.0.1,") {
		t.Errorf("its version is %s", version.Stdout)
	}
	s.Server.Command.Path, s.Server.Command.Dir = binary, dir
	s.Must(s.Server.Start(s.Context()))
	s.Component("settings", settings)
	namespace := s.Namespace("team")
	s.WaitPhase(namespace, harness.Active)
	s.Get(scenario.ConfigMap(namespace, "settings"))
}
