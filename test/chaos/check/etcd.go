package check

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Key names a stored object.
type Key struct{ Resource, Namespace, Name string }

func (k Key) String() string { return path.Join(k.Resource, k.Namespace, k.Name) }

// Change is one write to etcd.
type Change struct {
	Revision int64
	Key      Key
	// Object is nil after a deletion.
	Object client.Object
}

var followed = []string{"namespaces", "components", "configmaps", "secrets", "serviceaccounts", "limitranges", "clusterrolebindings", "pods"}

// watchAnswer is a message of etcd's JSON gateway.
type watchAnswer struct {
	Result struct {
		Created, Canceled bool
		Events            []struct {
			Type string
			KV   struct {
				Key, Value []byte
				Revision   int64 `json:"mod_revision,string"`
			}
		}
	}
	Error json.RawMessage
}

// Follow reads etcd's changes from now until ctx ends, and returns once it has begun.
//
// The API server's watches would not do: they give no order between kinds, and skip what happens around a restart.
func (c *Checker) Follow(ctx context.Context, etcdURL string) error {
	body, err := json.Marshal(map[string]map[string][]byte{"create_request": {"key": []byte("/registry/"), "range_end": []byte("/registry0")}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, etcdURL+"/v3/watch", bytes.NewReader(body))
	if err != nil {
		return err
	}
	begun := make(chan struct{})
	go func() {
		if err := c.read(request, begun); ctx.Err() == nil {
			c.stop(fmt.Errorf("watch etcd: %w", err))
		}
	}()
	select {
	case <-begun:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Checker) read(request *http.Request, begun chan<- struct{}) error {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	for decoder := json.NewDecoder(response.Body); ; {
		var answer watchAnswer
		if err := decoder.Decode(&answer); err != nil {
			return err
		}
		if answer.Error != nil || answer.Result.Canceled {
			return fmt.Errorf("it was ended: %s", answer.Error)
		}
		if answer.Result.Created {
			close(begun)
		}
		for _, event := range answer.Result.Events {
			change := Change{Revision: event.KV.Revision, Key: parseKey(string(event.KV.Key))}
			if !slices.Contains(followed, change.Key.Resource) {
				continue
			}
			if event.Type != "DELETE" {
				if change.Object, err = decode(event.KV.Value); err != nil {
					return fmt.Errorf("decode %s: %w", change.Key, err)
				}
			}
			c.Observe(change)
		}
	}
}

func parseKey(stored string) Key {
	parts := strings.Split(strings.TrimPrefix(strings.TrimPrefix(stored, "/registry/"), "nsonboard.dev/"), "/")
	key := Key{Resource: parts[0], Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		key.Namespace = parts[1]
	}
	return key
}

// decode reads a custom resource as JSON, and any other as protobuf.
func decode(value []byte) (client.Object, error) {
	if bytes.HasPrefix(value, []byte("{")) {
		object := &unstructured.Unstructured{}
		return object, object.UnmarshalJSON(value)
	}
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
	if err != nil {
		return nil, err
	}
	object, ok := decoded.(client.Object)
	if !ok {
		return nil, fmt.Errorf("it is a %T", decoded)
	}
	return object, nil
}
