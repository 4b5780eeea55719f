package jobs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const signingKey = "a key of the test's own, 32 long"

// call is one request that a receiver got.
type call struct {
	ID, Type, SpecVersion string
	Data                  struct {
		Namespace, UID, Hook, RequestedBy string
		Params, Outputs                   map[string]string
	}
	at               time.Time
	path, signatures string
}

func (c call) kind() string { return strings.TrimPrefix(c.Type, "dev.nsonboard.hook.") }

// receiver is an outside system. It fails the test on a call whose signature is wrong.
type receiver struct {
	s      *scenario.Scenario
	server *httptest.Server

	mu     sync.Mutex
	calls  []call
	answer http.HandlerFunc
	// connecting can be given one function, to run when the next connection is accepted.
	connecting chan func()
}

func newReceiver(s *scenario.Scenario, answer http.HandlerFunc) *receiver {
	r := &receiver{s: s, answer: answer, connecting: make(chan func(), 1)}
	r.server = httptest.NewUnstartedServer(r)
	r.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew && len(r.connecting) > 0 {
			(<-r.connecting)()
		}
	}
	r.server.StartTLS()
	s.T.Cleanup(r.server.Close)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: nsonboard}, stringData: {key: "whsec_%s\n"}}`, s.Name("hook"), encoded(signingKey))
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	c := call{at: time.Now(), path: request.URL.Path, signatures: request.Header.Get("webhook-signature")}
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = json.Unmarshal(body, &c)
	}
	mac := hmac.New(sha256.New, []byte(signingKey))
	mac.Write(fmt.Appendf(nil, "%s.%s.%s", request.Header.Get("webhook-id"), request.Header.Get("webhook-timestamp"), body))
	signature := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	if err != nil || !slices.Contains(strings.Fields(request.Header.Get("webhook-signature")), signature) || request.Header.Get("webhook-id") != c.ID || c.SpecVersion != "1.0" {
		r.s.T.Errorf("a bad call (%v): %v %s", err, request.Header, body)
	}
	r.mu.Lock()
	r.calls = append(r.calls, c)
	answer := r.answer
	r.mu.Unlock()
	answer(w, request)
}

func (r *receiver) answerWith(answer http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *receiver) authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}))
}

// hook is an entry of spec.hooks, without its braces.
func (r *receiver) hook(name string) string {
	return fmt.Sprintf("name: %s, url: %q, secretRef: {name: %s}, caBundle: %q", name, r.server.URL+"/"+name, r.s.Name("hook"), r.authority())
}

func (r *receiver) got(namespace string) []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return c.Data.Namespace != namespace })
}

// saw wants the namespace's calls, retries aside, to be these, as "hook:kind" with spaces between.
func (r *receiver) saw(namespace, want string) func() error {
	return func() error {
		var seen []string
		for _, c := range slices.CompactFunc(r.got(namespace), func(a, b call) bool { return a.ID == b.ID }) {
			seen = append(seen, c.Data.Hook+":"+c.kind())
		}
		if got := strings.Join(seen, " "); got != want {
			return fmt.Errorf("the calls for %s are %q, and not %q", namespace, got, want)
		}
		return nil
	}
}

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}
