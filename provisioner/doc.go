// Package provisioner lets a long-running program follow the namespaces that
// nsonboard onboards, with no restart.
//
// A [Subscriber] serves one Component that has external: true. Its result in
// each namespace becomes that Component's part, so the namespace is Active only
// once the program can serve it. In Add and Resync it may call
// [EnsureServiceAccount], and [Attach] informers from package informers. The
// [Resolver] lists the current namespaces.
//
// Every replica of the program gets Add for every namespace, and gets it again
// after a restart. Remove goes to one replica. State in a process therefore
// belongs in something attached, which every replica drops.
//
// Package provisionertest runs a Subscriber in a test, with no nsonboard and no NATS.
package provisioner
