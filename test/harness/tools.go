package harness

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Path returns the absolute path of a file of the checkout.
func Path(elem ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, elem...)...)
}

// Tool finds a program that `make tools` installs.
func Tool(name string) (string, error) {
	folders := filepath.SplitList(os.Getenv("TEST_TOOLS_PATH"))
	// The etcd among envtest's assets may be one that refuses some watches.
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" && name != "etcd" {
		folders = append(folders, assets)
	}
	folders = append(folders, Path(".tools", "bin"))
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not in %s: run `make tools`", name, strings.Join(folders, " or "))
}

// Binary builds nsonboard, once a process, and returns its path. TEST_BINARY names one to use instead.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TEST_BINARY"); path != "" {
		return path, nil
	}
	return Build(context.Background(), "./cmd/nsonboard")
})

// Build compiles a main package of the checkout, such as ./cmd/nsonboard, and returns the
// program's path. It has the race detector if the caller does.
func Build(ctx context.Context, pkg string) (string, error) {
	folder, args := Path("bin", "test"), []string{"build", "-tags=kustomize_disable_go_plugin_support"} // as `make build` does
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		folder, args = Path("bin", "race"), append(args, "-race")
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	// Test packages that run at once build the same file.
	lock, err := os.Open(folder)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", folder, err)
	}
	if err := dependOnSources(); err != nil {
		return "", err
	}
	output := filepath.Join(folder, filepath.Base(pkg))
	_, err = Command{Path: "go", Args: append(args, "-o", output, pkg), Dir: Path()}.Run(ctx)
	return output, err
}

// dependOnSources lists the product's folders. `go test` reuses a result until something that
// the test read changes, and would otherwise not know that the product had.
func dependOnSources() error {
	return filepath.WalkDir(Path(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", ".tools", "bin", "dist", "test"}, entry.Name()) {
			return fs.SkipDir
		}
		return err
	})
}

// MutatingPolicies tells whether the API server has MutatingAdmissionPolicy, and returns the flags that turn it on where it is off.
func MutatingPolicies(ctx context.Context) (has bool, flags []string, err error) {
	result, err := runTool(ctx, "kube-apiserver", nil, []string{"--version"})
	if err != nil {
		return false, nil, err
	}
	var minor int
	if _, err := fmt.Sscanf(result.Stdout, "Kubernetes v1.%d", &minor); err != nil {
		return false, nil, fmt.Errorf("read the version in %q: %w", result.Stdout, err)
	}
	if minor == 34 || minor == 35 {
		flags = []string{"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"}
	}
	return minor >= 34, flags, nil
}
