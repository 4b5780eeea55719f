package harness

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Ports come from below the range that kernels give to outgoing connections, so none is
// taken while its server restarts.
const firstPort, portCount = 12000, 17000

// reserved holds a UDP socket on each port handed out. That tells every harness on the
// machine that the TCP port is spoken for, even while nothing listens on it.
var reserved sync.Map

// ReserveAddresses sets each target to a loopback HOST:PORT that is this process's until it exits.
func ReserveAddresses(ctx context.Context, targets ...*string) error {
	for _, target := range targets {
		err := Poll(ctx, 10*time.Second, func(ctx context.Context) error {
			*target = net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
			return reserve(ctx, *target)
		})
		if err != nil {
			return fmt.Errorf("find a free port: %w", err)
		}
	}
	return nil
}

func reserve(ctx context.Context, address string) error {
	var config net.ListenConfig
	claim, err := config.ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	reserved.Store(address, claim)
	listener, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Fetch returns the body at a URL. Any status but 200 is an error that quotes the body.
func Fetch(ctx context.Context, url string) (string, error) {
	return fetch(ctx, http.DefaultClient, url)
}

// Answers is a Process's Ready that waits for a URL to give 200.
func Answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := Fetch(ctx, url)
		return err
	}
}

func fetch(ctx context.Context, client *http.Client, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", url, err)
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), nil
}

// answers is a Process.Ready that wants a 200 from the URL.
func answers(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := fetch(ctx, client, url)
		return err
	}
}
