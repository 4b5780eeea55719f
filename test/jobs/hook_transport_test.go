package jobs

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestACallIsSignedWithEachKeyOfARotation(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusOK, ""))
	s.Patch(scenario.Secret("nsonboard", s.Name("hook")), `stringData: {key: "whsec_%s whsec_%s"}`, encoded("the next key"), encoded(signingKey))
	s.Component("outside", "hooks: [{"+r.hook("vault")+"}]")

	signatures := strings.Fields(r.got(active(s, "team"))[0].signatures)

	equal(s, "distinct signatures", len(slices.Compact(signatures)), 2)
}

func TestHooksGoThroughTheProxyButForThoseLeftOut(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{NoStart: true})
	var receiverAddress atomic.Value
	var asked sync.Map
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		asked.Store(request.Host, true)
		if err := tunnel(w, request, fmt.Sprint(receiverAddress.Load())); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(proxy.Close)
	// Go never sends loopback to a proxy, but it would this other name of the machine.
	s.Server.Command.Env = append(s.Server.Command.Env, "HTTPS_PROXY="+proxy.URL, "NO_PROXY=0.0.0.0")
	s.Must(s.Server.Start(s.Context()))
	r := newReceiver(s, reply(http.StatusOK, ""))
	receiverAddress.Store(r.server.Listener.Addr().String())
	far := s.Component("far", "hooks: [{"+strings.Replace(r.hook("far"), r.server.URL, "https://example.com", 1)+"}]")
	near := s.Component("near", "hooks: [{"+strings.Replace(r.hook("near"), "127.0.0.1", "0.0.0.0", 1)+"}]")

	name := s.Namespace("team")

	s.WaitPart(name, far, harness.Active)
	s.WaitPart(name, near, harness.Failed, "certificate is valid for 127.0.0.1") // so it has reached the receiver
	for host := range asked.Range {
		equal(s, "a host that the proxy was asked for", host, any("example.com:443"))
	}
}

// tunnel answers a CONNECT with a connection to the address, whatever host it names.
func tunnel(w http.ResponseWriter, request *http.Request, address string) error {
	far, err := new(net.Dialer).DialContext(request.Context(), "tcp", address)
	if err != nil {
		return err
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer near.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return err
	}
	go io.Copy(far, near) //nolint:errcheck // either side hangs up when the test ends
	io.Copy(near, far)    //nolint:errcheck // likewise
	return nil
}
