// Command etcd is the etcd that the test control plane runs on. Packaged 3.4
// builds refuse a watch that has no resourceVersion.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
