package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// controller-runtime prints a stack trace if its client is used with no logger set.
var silenceClients = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// User is a client of the API server, with no cache and no rate limit.
type User struct {
	client.WithWatch

	Config *rest.Config
	// Kubeconfig is the path of a file that gives other programs the same access.
	Kubeconfig string
}

// User returns a client for anyone, a ServiceAccount such as system:serviceaccount:a:b included.
// It has the rights that RBAC gives the name and the groups.
func (c *ControlPlane) User(name string, groups ...string) (*User, error) {
	certPEM, keyPEM, err := c.authority.Issue(name, groups...)
	if err != nil {
		return nil, err
	}
	return c.userAt(c.address, &clientcmdapi.AuthInfo{ClientCertificateData: certPEM, ClientKeyData: keyPEM})
}

func (c *ControlPlane) userAt(address string, auth *clientcmdapi.AuthInfo) (*User, error) {
	const name = "local"
	path := filepath.Join(c.Dir, "kubeconfig-"+strings.ToLower(rand.Text()[:8]))
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: c.authority.PEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: auth},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
	if err != nil {
		return nil, err
	}
	return LoadUser(path)
}

// LoadUser returns a client for the current context of a kubeconfig file.
func LoadUser(kubeconfig string) (*User, error) {
	silenceClients()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	c, err := client.NewWithWatch(config, client.Options{})
	if err != nil {
		return nil, fmt.Errorf("make a client from %s: %w", kubeconfig, err)
	}
	return &User{WithWatch: c, Config: config, Kubeconfig: kubeconfig}, nil
}

// Env points kubectl, helm and nsonboard at the cluster as this user.
func (u *User) Env() []string {
	return []string{"KUBECONFIG=" + u.Kubeconfig, "KUBECACHEDIR=" + u.Kubeconfig + ".cache"}
}

// Kubectl runs kubectl as this user.
func (u *User) Kubectl(ctx context.Context, args ...string) (Result, error) {
	return runTool(ctx, "kubectl", u.Env(), args)
}

// Nsonboard runs a command of the built binary as this user.
func (u *User) Nsonboard(ctx context.Context, args ...string) (Result, error) {
	path, err := Binary()
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	return Command{Path: path, Args: args, Env: u.Env()}.Run(ctx)
}

// ApplyYAML applies each document on the server side, by force.
func (u *User) ApplyYAML(ctx context.Context, manifests string) error {
	objects, err := ParseYAML(manifests)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := u.ApplyObject(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// ApplyObject applies one object on the server side, by force, and fills it with the answer.
func (u *User) ApplyObject(ctx context.Context, object *unstructured.Unstructured) error {
	err := u.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("harness"), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// ParseYAML reads a stream of manifests.
func ParseYAML(manifests string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("parse manifest %d: %w", len(objects)+1, err)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}
