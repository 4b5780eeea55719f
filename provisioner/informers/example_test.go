package informers_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
)

var _ provisioner.Attachment = (*informers.Informer[*corev1.Pod])(nil)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	c, err := client.NewWithWatch(config.GetConfigOrDie(), client.Options{})
	check(err)
	pods, err := informers.New(c, &corev1.Pod{}, informers.Options[*corev1.Pod]{
		LabelSelector: "app=web",
		OnDelete:      func(pod *corev1.Pod) { fmt.Println(pod.Name, "is gone") },
	})
	check(err)
	defer pods.Close()

	check(pods.Add(context.Background(), "team-a"))
	running, err := pods.List("team-a", nil)
	check(err)
	fmt.Println(len(running), "pods")
}

// Any kind can be watched without its Go type.
func Example_unstructured() {
	c, err := client.NewWithWatch(config.GetConfigOrDie(), client.Options{})
	check(err)
	kind := &unstructured.Unstructured{}
	kind.SetAPIVersion("example.com/v1")
	kind.SetKind("Function")
	functions, err := informers.New(c, kind, informers.Options[*unstructured.Unstructured]{})
	check(err)
	defer functions.Close()

	check(functions.Add(context.Background(), "team-a"))
	hello, err := functions.Get("team-a", "hello")
	check(err)
	fmt.Println(hello.Object["spec"])
}
