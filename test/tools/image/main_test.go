package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func build(args ...string) error {
	return run(append([]string{"-package", "./testdata/hello", "-program", "hello"}, args...))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPushedImageIsStaticAndNonRootOnBothArchitectures(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/hello:1")
	check(t, err)
	check(t, build("-name", tag.String()))
	index, err := remote.Index(tag)
	check(t, err)
	check(t, validate.Index(index))

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		check(t, err)
		file, err := image.ConfigFile()
		check(t, err)
		if file.Config.User != "65532:65532" || !slices.Equal(file.Config.Entrypoint, []string{"/hello"}) {
			t.Errorf("%s: runs %v as %q", arch, file.Config.Entrypoint, file.Config.User)
		}
		files := filesOf(t, image)
		binary, err := elf.NewFile(bytes.NewReader(files["hello"]))
		check(t, err)
		if binary.Machine != machine || binary.Section(".interp") != nil {
			t.Errorf("%s: the program is for %v, with the loader %v", arch, binary.Machine, binary.Section(".interp"))
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
			t.Errorf("%s: no CA roots", arch)
		}
	}
}

func TestSameSourceGivesSameDigest(t *testing.T) {
	var digests [2]v1.Hash
	for i := range digests {
		index, err := program{pkg: "./testdata/hello", name: "hello"}.index([]string{"amd64"})
		check(t, err)
		digests[i], err = index.Digest()
		check(t, err)
	}
	if digests[0] != digests[1] {
		t.Errorf("digests differ: %v", digests)
	}
}

func TestNameNeedsRegistryAndTag(t *testing.T) {
	for _, reference := range []string{"", "hello:1", "localhost/hello"} {
		err := build("-name", reference, "-tarball", filepath.Join(t.TempDir(), "hello.tar"))
		if err == nil || !strings.Contains(err.Error(), "REGISTRY/REPOSITORY:TAG") {
			t.Errorf("name %q: got %v", reference, err)
		}
	}
}

func filesOf(t *testing.T, image v1.Image) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	archive := tar.NewReader(mutate.Extract(image))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		files[header.Name], err = io.ReadAll(archive)
		check(t, err)
	}
}
