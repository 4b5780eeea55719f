package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/nsonboard/nsonboard/test/harness"
)

const profileSeconds = "6"

// profile saves one of nsonboard's profiles, such as heap, if they are asked for.
func (b *bench) profile(ctx context.Context, r *rig, name, kind string) error {
	return b.save(name+"-nsonboard", func() ([]byte, error) {
		data, err := harness.Fetch(ctx, "http://"+r.pprof+"/debug/pprof/"+kind)
		return []byte(data), err
	})
}

// profiling takes CPU profiles of nsonboard and the API server in the first seconds of do.
func (b *bench) profiling(ctx context.Context, r *rig, name string, do func() error) error {
	var group errgroup.Group
	group.Go(func() error { return b.profile(ctx, r, name, "profile?seconds="+profileSeconds) })
	group.Go(func() error {
		return b.save(name+"-apiserver", func() ([]byte, error) {
			return r.kube.Discovery().RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", profileSeconds).DoRaw(ctx)
		})
	})
	group.Go(do)
	return group.Wait()
}

func (b *bench) save(name string, take func() ([]byte, error)) error {
	if b.profiles == "" {
		return nil
	}
	data, err := take()
	if err != nil {
		return fmt.Errorf("take the profile %s: %w", name, err)
	}
	if err := os.MkdirAll(b.profiles, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.profiles, strings.ReplaceAll(b.prefix, ": ", "-")+name+".prof"), data, 0o600)
}
