package harness

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands between a program and the API server. It records each request and injects faults.
type Proxy struct {
	// User reaches the API server through the proxy. Give its Kubeconfig to the program.
	User *User

	server    *httptest.Server
	upstream  *url.URL
	transport http.RoundTripper
	token     string

	mu       sync.Mutex
	requests []*Request
	open     map[*Request]context.CancelFunc
	faults   []*injected
	mutes    []*injected
}

// StartProxy starts a proxy whose requests reach the API server as the given user.
func (c *ControlPlane) StartProxy(as *User) (*Proxy, error) {
	p := &Proxy{token: rand.Text(), open: map[*Request]context.CancelFunc{}}
	var err error
	if p.upstream, err = url.Parse(as.Config.Host); err != nil {
		return nil, err
	}
	if p.transport, err = rest.TransportFor(as.Config); err != nil {
		return nil, err
	}
	certPEM, keyPEM, err := c.authority.Issue("proxy")
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	p.server.Config.ErrorLog = quiet
	p.server.StartTLS()
	if p.User, err = c.userAt(p.server.Listener.Addr().String(), &clientcmdapi.AuthInfo{Token: p.token}); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// quiet drops net/http's complaints about broken connections, which are this proxy's trade.
var quiet = log.New(io.Discard, "", 0)

// Close ends every request and stops listening.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// Requests lists the matching requests since the last Forget, oldest first.
func (p *Proxy) Requests(match Match) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []Request
	for _, request := range p.requests {
		if match.matches(*request) {
			found = append(found, *request)
		}
	}
	return found
}

// InFlight lists the matching requests that have not ended, such as watches and those that hang.
func (p *Proxy) InFlight(match Match) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []Request
	for request := range p.open {
		if match.matches(*request) {
			found = append(found, *request)
		}
	}
	return found
}

// Forget empties the record of requests.
func (p *Proxy) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

func (p *Proxy) serve(w http.ResponseWriter, in *http.Request) {
	if in.Header.Get("Authorization") != "Bearer "+p.token {
		refuse(w, http.StatusUnauthorized)
		return
	}
	ctx, cancel := context.WithCancel(in.Context())
	defer cancel()
	request := parseRequest(in)
	fault := p.begin(&request, cancel)
	defer p.finish(&request)

	if fault != nil && fault.Hang {
		select {
		case <-fault.lifted:
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
	if fault != nil && fault.Status != 0 {
		if fault.AfterEffect {
			p.forward(httptest.NewRecorder(), in.WithContext(ctx), &request)
		}
		p.answered(&request, fault.Status)
		refuse(w, fault.Status)
		return
	}
	p.forward(w, in.WithContext(ctx), &request)
}

func (p *Proxy) forward(w http.ResponseWriter, in *http.Request, request *Request) {
	(&httputil.ReverseProxy{
		Transport: p.transport,
		ErrorLog:  quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.upstream)
			r.Out.Header.Del("Authorization")
		},
		ModifyResponse: func(response *http.Response) error {
			p.answered(request, response.StatusCode)
			if request.Verb == "watch" {
				response.Body = &watchBody{ReadCloser: response.Body, proxy: p, request: *request, ended: in.Context().Done()}
			}
			return nil
		},
		// An API server that is down breaks the connection; it does not answer 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP(w, in)
}

// begin records the request and returns the fault it meets, if any.
func (p *Proxy) begin(request *Request, cancel context.CancelFunc) *injected {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	p.open[request] = cancel
	for _, fault := range p.faults {
		if (fault.Times == 0 || fault.hits < fault.Times) && fault.matches(*request) {
			fault.hits++
			return fault
		}
	}
	return nil
}

func (p *Proxy) answered(request *Request, code int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	request.Code = code
}

func (p *Proxy) finish(request *Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, request)
}
