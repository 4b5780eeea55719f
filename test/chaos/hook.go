package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/nsonboard/nsonboard/test/chaos/check"
)

const hookSecret = `{apiVersion: v1, kind: Secret, metadata: {name: hook-key, namespace: nsonboard}, stringData: {key: whsec_Y2hhb3MgaGFzIGEga2V5IG9mIGl0cyBvd24=}}`

// hook is the outside system that the Component vault calls.
type hook struct {
	server  *httptest.Server
	checker *check.Checker
	// released is set while calls hang, and hung counts those that have.
	released atomic.Pointer[chan struct{}]
	hung     atomic.Int32
}

func startHook(checker *check.Checker) *hook {
	h := &hook{checker: checker}
	h.server = httptest.NewUnstartedServer(h)
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0) // a killed caller breaks its handshake
	h.server.StartTLS()
	return h
}

func (h *hook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var call check.Call
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = json.Unmarshal(body, &call)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	answered := h.checker.Called(&call)
	if released := h.released.Load(); released != nil {
		h.hung.Add(1)
		select {
		case <-*released:
		case <-request.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	answered()
	fmt.Fprintf(w, `{"outputs": {"token": %q}}`, call.Token())
}

func (h *hook) hang() (lift func()) {
	released := make(chan struct{})
	h.released.Store(&released)
	return func() {
		h.released.Store(nil)
		close(released)
	}
}

// spec is its entry in spec.hooks.
func (h *hook) spec() string {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw})
	return fmt.Sprintf("{name: vault, url: %q, timeout: 3s, secretRef: {name: hook-key}, caBundle: %q}", h.server.URL, authority)
}
