package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

// The plant swallows the error of writing an object.
const (
	plantFile   = "internal/apply/apply.go"
	plantBefore = `return o.Outcome, explain(err, rendered)`
	plantAfter  = `return o.Outcome, nil`
	// plantSeed has the API server answer 503.
	plantSeed = 5
)

// catchPlant shows that the checker can fail: it must catch a build that swallows an error.
func catchPlant(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "nsonboard-plant-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary, err := buildPlanted(ctx, dir)
	if err != nil {
		return err
	}
	plane, err := startControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Close()) }()

	_, err = runSeed(ctx, plane, binary, drawPlan(plantSeed), filepath.Join(dir, "logs"))
	if violation, ok := errors.AsType[*check.ViolationError](err); !ok || violation.Invariant != check.ActiveIsTrue {
		return errors.Join(errors.New("the checker did not catch the planted error"), err)
	}
	fmt.Printf("planted error caught: %v\n", err)
	return nil
}

// buildPlanted builds through an overlay, so the checkout stays as it is and the product needs no switch.
func buildPlanted(ctx context.Context, dir string) (binary string, err error) {
	original := harness.Path(plantFile)
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), plantBefore); n != 1 {
		return "", fmt.Errorf("the plant does not apply: %s has %q %d times, not once", plantFile, plantBefore, n)
	}
	planted, overlayFile, binary := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "nsonboard")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: planted}})
	if err != nil {
		return "", err
	}
	if err := errors.Join(
		os.WriteFile(planted, []byte(strings.Replace(string(source), plantBefore, plantAfter, 1)), 0o600),
		os.WriteFile(overlayFile, overlay, 0o600),
	); err != nil {
		return "", err
	}
	_, err = harness.Command{Path: "go", Args: []string{"build", "-overlay", overlayFile, "-o", binary, "./cmd/nsonboard"}, Dir: harness.Path()}.Run(ctx)
	return binary, err
}
