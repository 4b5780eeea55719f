package serve

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
)

const (
	drainQuiet = time.Second
	drainLimit = 3 * time.Second
)

// drainingServer lets the API server's connections go before it stops. They stay with a pod that
// has left its Service, and a review that is sent just as one is closed fails and is not retried.
type drainingServer struct {
	ctrlwebhook.Server
	// It stops once no request has come for quiet, and after limit at the latest.
	quiet, limit time.Duration

	draining    atomic.Bool
	lastRequest atomic.Pointer[time.Time]
}

// Register serves the handler, whose answers end their connections while the server drains.
func (s *drainingServer) Register(path string, handler http.Handler) {
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.lastRequest.Store(new(time.Now()))
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, request)
	}))
}

// Start serves until ctx has ended and the server has drained.
func (s *drainingServer) Start(ctx context.Context) error {
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { s.drain(); stop() })()
	return s.Server.Start(serving)
}

func (s *drainingServer) drain() {
	s.draining.Store(true)
	deadline := time.Now().Add(s.limit)
	for last := s.lastRequest.Load(); last != nil; last = s.lastRequest.Load() {
		left := min(time.Until(last.Add(s.quiet)), time.Until(deadline))
		if left <= 0 {
			return
		}
		time.Sleep(left)
	}
}
