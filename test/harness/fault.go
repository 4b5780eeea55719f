package harness

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// FaultMessage is the message of every error that a Proxy makes up.
const FaultMessage = "a fault injected by the test proxy"

// Fault is what a Proxy does to matching requests instead of passing them on.
type Fault struct {
	Match
	// Status is the answer, such as 503. A 429 comes with Retry-After, as the API server's does.
	Status int
	// AfterEffect lets the request take effect before it is answered with Status.
	AfterEffect bool
	// Hang holds the request until the fault is lifted or the client gives up.
	Hang bool
	// Times limits the fault to the first so many requests. 0 means all.
	Times int
}

type injected struct {
	Fault
	hits   int
	lifted chan struct{}
}

// Inject applies the fault until lift is called.
func (p *Proxy) Inject(fault Fault) (lift func()) { return p.add(&p.faults, fault) }

// MuteWatches holds back the events of matching watches, open or yet to come, so that the
// client's cache goes stale with no sign of it. They flow again after unmute.
func (p *Proxy) MuteWatches(match Match) (unmute func()) {
	return p.add(&p.mutes, Fault{Match: match})
}

// CutWatches breaks the matching watches that are open now, and returns how many.
func (p *Proxy) CutWatches(match Match) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	cut := 0
	for request, cancel := range p.open {
		if request.Verb == "watch" && match.matches(*request) {
			cancel()
			cut++
		}
	}
	return cut
}

func (p *Proxy) add(list *[]*injected, fault Fault) (lift func()) {
	added := &injected{Fault: fault, lifted: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, added)
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		*list = slices.DeleteFunc(*list, func(other *injected) bool { return other == added })
		close(added.lifted)
	})
}

func (p *Proxy) muteOf(request Request) *injected {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, mute := range p.mutes {
		if mute.matches(request) {
			return mute
		}
	}
	return nil
}

// watchBody is a watch's stream, which stands still while it is muted.
type watchBody struct {
	io.ReadCloser
	proxy   *Proxy
	request Request
	ended   <-chan struct{}
}

func (b *watchBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	for mute := b.proxy.muteOf(b.request); mute != nil; mute = b.proxy.muteOf(b.request) {
		select {
		case <-mute.lifted:
		case <-b.ended:
			return 0, io.ErrUnexpectedEOF
		}
	}
	return n, err
}

// refuse answers with a Status object, as the API server would.
func refuse(w http.ResponseWriter, code int) {
	reason := strings.ReplaceAll(http.StatusText(code), " ", "")
	switch code {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		reason = "InternalError"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":%q}`, code, reason, FaultMessage)
}
