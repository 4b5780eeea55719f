//go:build release

package release

import (
	"archive/zip"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/charts"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

// publish works on a copy of the work tree with no git history, as a source archive has none.
const publish = `git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard | tar -C "$CHECKOUT" --null --ignore-failed-read -T - -cf - | tar -xf -
ln -s "$CHECKOUT/.tools" .tools
make publish REGISTRY="$REGISTRY" DOWNLOADS="$DOWNLOADS" HELM_PUSH_FLAGS=--plain-http`

// published is a release in a folder, on a web server and in a registry.
type published struct {
	*scenario.Scenario
	dist, registry string
	env            []string
}

// shell runs a script in an empty folder.
func (p published) shell(script string) (stdout string) {
	p.T.Helper()
	return p.shellIn(p.T.TempDir(), script)
}

func (p published) shellIn(dir, script string) string {
	p.T.Helper()
	result, err := harness.Command{Path: "bash", Args: []string{"-euo", "pipefail", "-c", script}, Dir: dir, Env: p.env}.Run(p.Context())
	p.Must(err)
	return result.Stdout
}

func startRegistry(s *scenario.Scenario) (address string) {
	crane, err := harness.Tool("crane")
	s.Must(err)
	s.Must(harness.ReserveAddresses(s.Context(), &address))
	registry := &harness.Process{
		Command: harness.Command{Path: crane, Args: []string{"registry", "serve", "--address", address}},
		LogFile: filepath.Join(s.Dir, "registry.log"),
		Ready:   harness.Answers("http://" + address + "/v2/"),
	}
	s.Must(registry.Start(s.Context()))
	s.T.Cleanup(registry.Kill)
	return address
}

func TestAPublishedRelease(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	source := t.TempDir()
	p := published{Scenario: s, dist: filepath.Join(source, "dist"), registry: startRegistry(s) + "/platform"}
	downloads := httptest.NewServer(http.FileServer(http.Dir(p.dist)))
	defer downloads.Close()
	p.env = append(s.Admin.Env(), "CHECKOUT="+harness.Path(), "DIST="+p.dist, "REGISTRY="+p.registry, "DOWNLOADS="+downloads.URL,
		"VERSION="+charts.Version(), "PATH="+harness.Path(".tools", "bin")+":"+os.Getenv("PATH"))
	p.shellIn(source, publish)

	for name, test := range map[string]func(published){
		"every file has its checksum": checksums, "each archive has its platform's program, and an SBOM": archives,
		"the registry has a chart that names its image": pushed, "krew installs a plugin that completes": krew,
	} {
		s.Run(name, func(s *scenario.Scenario) { test(published{s, p.dist, p.registry, p.env}) })
	}
}

func checksums(p published) {
	checked := p.shellIn(p.dist, "sha256sum --check checksums.txt")
	files, err := os.ReadDir(p.dist)
	p.Must(err)
	for _, file := range files {
		// The krew manifest is made of the checksums.
		if name := file.Name(); name != "checksums.txt" && name != "nsonboard.yaml" {
			p.Must(scenario.Contains(checked, name+": OK"))
		}
	}
	p.Must(scenario.Contains(checked, "component.schema.json", "_image.tar", ".tgz"))
}

func archives(p published) {
	for _, suffix := range []string{"linux_amd64.tar.gz", "linux_arm64.tar.gz", "darwin_amd64.tar.gz", "darwin_arm64.tar.gz", "windows_amd64.zip"} {
		archive := filepath.Join(p.dist, "nsonboard_"+charts.Version()+"_"+suffix)
		system, rest, _ := strings.Cut(suffix, "_")
		arch, _, _ := strings.Cut(rest, ".")
		dir, program := p.T.TempDir(), "nsonboard"
		if system == "windows" {
			program += ".exe"
			zipped, err := zip.OpenReader(archive)
			p.Must(err)
			p.Must(errors.Join(os.CopyFS(dir, zipped), zipped.Close()))
		} else {
			p.shellIn(dir, "tar -xzf "+archive)
		}
		p.shellIn(dir, "ls LICENSE docs/start.md charts/nsonboard/values.yaml")
		info, err := buildinfo.ReadFile(filepath.Join(dir, program))
		p.Must(err)
		p.Must(scenario.Contains(info.String(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"))

		sbom, err := os.ReadFile(archive + ".sbom.json")
		p.Must(err)
		for _, module := range info.Deps {
			p.Must(scenario.Contains(string(sbom), `"name":"`+module.Path+`"`))
		}
		if system == "linux" {
			file, err := elf.Open(filepath.Join(dir, program))
			p.Must(err)
			if file.Section(".symtab") != nil {
				p.T.Errorf("the program in %s is not stripped", suffix)
			}
			p.Must(file.Close())
			p.shellIn(dir, "crane export --platform linux/"+arch+" $REGISTRY/nsonboard:$VERSION image.tar; tar -xOf image.tar nsonboard | cmp nsonboard")
		}
	}
}

func pushed(p published) {
	rendered := p.shell("helm template nsonboard oci://$REGISTRY/charts/nsonboard --plain-http")
	p.Must(scenario.Contains(rendered, p.registry+"/nsonboard:"+charts.Version()))
}

func krew(p published) {
	p.Component("deployer", "resources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}]")
	name := p.WaitPhase(p.Namespace("shop"), harness.Active).Name
	// An empty index stands in for the public one, which krew would fetch.
	printed := p.shell(`export KREW_ROOT=$PWD PATH=$PWD/bin:$PATH KREW_NO_UPGRADE_CHECK=1
git init --quiet index/default
kubectl krew install --manifest $DIST/nsonboard.yaml
eval "$(grep 'ln -s' $DIST/nsonboard.yaml)"
kubectl nsonboard version
kubectl nsonboard --version | grep "$VERSION"
kubectl nsonboard status
kubectl nsonboard plan --help
kubectl __complete nsonboard doc
kubectl __complete nsonboard status sho`)
	p.Must(scenario.Contains(printed, "nsonboard "+charts.Version()+",", "1 namespace: 1 Active", "kubectl nsonboard plan -f", "\ndoctor\t", "\n"+name+"\n:4"))
}
