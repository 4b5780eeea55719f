// Command workload is what the end-to-end tests run in pods.
//
//	workload                 waits to be stopped, and so also serves as the sandbox image
//	workload request M P...  calls the API server as the pod's ServiceAccount, for each pair of
//	                         a method and a path, and prints the pair with its status code
//	workload crash           makes the container that it was attached to exit with no clean-up
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "workload:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 0:
		<-ctx.Done()
		return nil
	case args[0] == "request" && len(args)%2 == 1:
		return request(ctx, args[1:])
	case args[0] == "crash":
		return crash()
	}
	return fmt.Errorf("unknown arguments %q", args)
}

// crash aborts the container's first process, which the kernel shields from SIGKILL.
func crash() error {
	if _, err := os.Stat("/proc/1/root/nsonboard"); err != nil {
		return fmt.Errorf("not attached to an nsonboard container: %w", err)
	}
	return syscall.Kill(1, syscall.SIGABRT)
}

func request(ctx context.Context, pairs []string) error {
	token, err := os.ReadFile(accountDir + "token")
	if err != nil {
		return err
	}
	ca, err := os.ReadFile(accountDir + "ca.crt")
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return errors.New("ca.crt holds no certificate")
	}
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	server := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	for pair := range slices.Chunk(pairs, 2) {
		req, err := http.NewRequestWithContext(ctx, pair[0], server+pair[1], nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+string(token))
		reply, err := client.Do(req)
		if err != nil {
			return err
		}
		fmt.Println(pair[0], pair[1], reply.StatusCode)
		if err := reply.Body.Close(); err != nil {
			return err
		}
	}
	return nil
}
