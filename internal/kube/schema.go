package kube

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi"
)

// publishedSchemas is one API version's OpenAPI document. Its address changes with its content.
type publishedSchemas struct {
	address    string
	Components struct {
		Schemas map[string]map[string]any `json:"schemas"`
	} `json:"components"`
}

// Schema returns the OpenAPI schema of a kind that a CRD defines, which every account may read. It is nil for any other.
func (c *Client) Schema(kind schema.GroupVersionKind) (map[string]any, error) {
	if scheme.Scheme.Recognizes(kind) {
		return nil, nil
	}
	document, err := c.discovery.schemas(kind.GroupVersion())
	if err != nil {
		return nil, fmt.Errorf("read the OpenAPI schema of %s: %w", kind.GroupVersion(), err)
	}
	// A CRD's is named for its group, read backwards. That of a kind in Go is named for its package.
	words := strings.Split(kind.Group, ".")
	slices.Reverse(words)
	return document.Components.Schemas[strings.Join(append(words, kind.Version, kind.Kind), ".")], nil
}

func (d *apiDiscovery) schemas(version schema.GroupVersion) (document publishedSchemas, err error) {
	client, err := discovery.NewDiscoveryClientForConfig(d.config)
	if err != nil {
		return document, err
	}
	paths, err := openapi.NewClient(client.RESTClient()).Paths()
	published := paths["apis/"+version.String()]
	if published == nil {
		return document, err
	}
	cached, _ := d.documents.Load(version)
	if known, ok := cached.(publishedSchemas); ok && known.address == published.ServerRelativeURL() {
		return known, nil
	}
	text, err := published.Schema(runtime.ContentTypeJSON)
	if err == nil {
		err = kjson.Unmarshal(text, &document)
	}
	if document.address = published.ServerRelativeURL(); err == nil {
		d.documents.Store(version, document)
	}
	return document, err
}
