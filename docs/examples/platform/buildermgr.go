package main

import (
	"context"

	"github.com/nsonboard/nsonboard/provisioner"
)

var builder = provisioner.ServiceAccount{Name: "builder", Bindings: []provisioner.Binding{{ClusterRole: "platform-builder"}}}

// addBuildManager gives each namespace the account that builds run as.
func addBuildManager(p *platform) error {
	return p.subscribe("buildermgr", provisioner.SubscriberFuncs{
		AddFunc: func(ctx context.Context, ns provisioner.Namespace) error {
			return provisioner.EnsureServiceAccount(ctx, p.client, ns, builder)
		},
		RemoveFunc: func(ctx context.Context, ns provisioner.Namespace) error {
			return provisioner.DeleteServiceAccount(ctx, p.client, ns, builder)
		},
	}, provisioner.DispatchRemove)
}
