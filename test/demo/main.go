// Command demo onboards a namespace on a local control plane, makes a part of another fail,
// and shows it heal. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/nsonboard/nsonboard/test/harness"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	out := console{terminal: term.IsTerminal(int(os.Stdout.Fd()))}
	out.heading("Build nsonboard, and start it on etcd, kube-apiserver and kube-controller-manager")
	stack, err := harness.StartStack(ctx, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()
	fmt.Printf("Kubernetes is at %s, and the embedded NATS at %s.\n", stack.Admin.Config.Host, stack.Server.NATSURL)

	if err := tour(ctx, stack, out); err != nil {
		return fmt.Errorf("%w\nnsonboard's log ends:\n%s", err, stack.Server.Tail(20))
	}
	if !out.terminal {
		return nil
	}
	out.heading("Your turn. In another terminal:")
	fmt.Printf(`
  export KUBECONFIG=%q NATS_URL=%s
  export PATH=%q:%q:"$PATH"

Then follow docs/start.md. The server's log is %s.
Ctrl-C stops everything and removes its data.
`, stack.Admin.Kubeconfig, stack.Server.NATSURL, harness.Path(".tools", "bin"), filepath.Dir(stack.Server.Command.Path), stack.Server.LogFile)
	<-ctx.Done()
	return nil
}
