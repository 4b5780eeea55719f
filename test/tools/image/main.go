// Command image compiles a Go program into a static, non-root OCI image, with no container
// daemon and no base image. Run it from the root of the module that holds the program.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var p program
	flags := flag.NewFlagSet("image", flag.ExitOnError)
	flags.StringVar(&p.pkg, "package", "", "the main package to compile")
	flags.StringVar(&p.name, "program", "", "the program's file name in the image")
	reference := flags.String("name", "", "the image's name, as REPOSITORY:TAG")
	arches := flags.String("arch", "amd64,arm64", "the architectures, separated by commas")
	tarball := flags.String("tarball", "", "write an OCI archive to this file instead of pushing")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if p.pkg == "" || p.name == "" {
		return errors.New("-package and -program are required")
	}
	// Strict, so that a name without a registry is not pushed to Docker Hub by surprise.
	tag, err := name.NewTag(*reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("the name %q is not REGISTRY/REPOSITORY:TAG: %w", *reference, err)
	}
	index, err := p.index(strings.Split(*arches, ","))
	if err != nil {
		return err
	}
	if *tarball != "" {
		err = writeArchive(*tarball, tag, index)
	} else {
		err = remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", tag, digest)
	return nil
}
