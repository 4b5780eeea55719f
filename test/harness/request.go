package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Request is one call that went through a Proxy.
type Request struct {
	Time time.Time
	// Verb is as in RBAC: get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is empty for discovery. A subresource follows a slash: namespaces/status.
	Resource string
	// Namespace is the object's, or for a Namespace its name. A create has no Name.
	Namespace, Name string
	URL             string
	DryRun          bool
	// Code is the HTTP status, or 0 while there is none.
	Code int
}

func (r Request) String() string { return fmt.Sprintf("%s %s: %d", r.Verb, r.URL, r.Code) }

// Match picks requests. An empty field matches anything.
type Match struct {
	Verbs                     []string
	Resource, Namespace, Name string
	// Where is a further condition.
	Where func(Request) bool
}

// Sets of verbs for a Match.
var (
	Writes = []string{"create", "update", "patch", "delete"}
	Reads  = []string{"get", "list"}
)

func (m Match) matches(r Request) bool {
	return (len(m.Verbs) == 0 || slices.Contains(m.Verbs, r.Verb)) &&
		(m.Resource == "" || m.Resource == r.Resource) &&
		(m.Namespace == "" || m.Namespace == r.Namespace) &&
		(m.Name == "" || m.Name == r.Name) &&
		(m.Where == nil || m.Where(r))
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update",
	http.MethodPatch: "patch", http.MethodDelete: "delete",
}

func parseRequest(in *http.Request) Request {
	r := Request{Time: time.Now(), Verb: verbs[in.Method], URL: in.URL.RequestURI(), DryRun: in.URL.Query().Has("dryRun")}
	path := strings.Split(strings.Trim(in.URL.Path, "/"), "/")
	switch {
	case path[0] == "api" && len(path) > 2:
		path = path[2:]
	case path[0] == "apis" && len(path) > 3:
		path = path[3:]
	default:
		return r
	}
	if path[0] == "namespaces" && len(path) > 1 {
		r.Namespace = path[1]
		if len(path) > 2 && path[2] != "status" && path[2] != "finalize" {
			path = path[2:]
		}
	}
	r.Resource = path[0]
	if len(path) > 1 {
		r.Name = path[1]
	}
	if len(path) > 2 {
		r.Resource += "/" + path[2]
	}
	if r.Verb == "get" && r.Name == "" {
		r.Verb = "list"
		if watch := in.URL.Query().Get("watch"); watch == "true" || watch == "1" {
			r.Verb = "watch"
		}
	}
	return r
}
