package harness

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StackOptions adjust a Stack. The zero value has external NATS and the proxy.
type StackOptions struct {
	ControlPlane ControlPlaneOptions
	NATS         NATSOptions
	Server       ServerOptions
	// EmbeddedNATS starts no nats-server, and NoProxy no proxy.
	EmbeddedNATS, NoProxy bool
	// NoStart leaves it to the caller to start the Server.
	NoStart bool
}

// Stack is a control plane with one nsonboard on it.
type Stack struct {
	*ControlPlane

	// NATS and Proxy are nil if the options left them out.
	NATS   *NATS
	Proxy  *Proxy
	Server *Server
}

// StartStack returns once nsonboard is ready.
func StartStack(ctx context.Context, options StackOptions) (*Stack, error) {
	controlPlane, err := StartControlPlane(ctx, options.ControlPlane)
	if err != nil {
		return nil, err
	}
	s := &Stack{ControlPlane: controlPlane}
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, options StackOptions) (err error) {
	if !options.EmbeddedNATS && options.Server.NATSURL == "" {
		if s.NATS, err = StartNATS(ctx, s.Dir, options.NATS); err != nil {
			return err
		}
		options.Server.NATSURL = s.NATS.URL
	}
	if !options.NoProxy {
		if s.Proxy, err = s.StartProxy(cmp.Or(options.Server.As, s.Admin)); err != nil {
			return err
		}
		options.Server.As = s.Proxy.User
	}
	if s.Server, err = s.NewServer(ctx, options.Server); err != nil || options.NoStart {
		return err
	}
	return s.Server.Start(ctx)
}

// Shell runs a command line in the checkout, where kubectl, nats and nsonboard reach this stack.
func (s *Stack) Shell(ctx context.Context, line string) (Result, error) {
	var folders []string
	for _, name := range []string{"kubectl", "nats"} {
		path, err := Tool(name)
		if err != nil {
			return Result{ExitCode: -1}, err
		}
		folders = append(folders, filepath.Dir(path))
	}
	folders = append(folders, filepath.Dir(s.Server.Command.Path), os.Getenv("PATH"))
	env := slices.Concat(s.Admin.Env(), NATSEnv(s.Server.NATSURL), []string{"PATH=" + strings.Join(folders, ":")})
	return Command{Path: "bash", Args: []string{"-o", "pipefail", "-c", line}, Env: env, Dir: Path()}.Run(ctx)
}

// Close ends everything and removes its files. It is an error if nsonboard had crashed.
func (s *Stack) Close() error {
	var crashed error
	if s.Server != nil {
		crashed = s.Server.Crashed()
		s.Server.Kill()
	}
	if s.Proxy != nil {
		s.Proxy.Close()
	}
	if s.NATS != nil {
		s.NATS.Kill()
	}
	return errors.Join(crashed, s.ControlPlane.Close())
}
