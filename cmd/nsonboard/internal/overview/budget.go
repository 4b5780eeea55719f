package overview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Budget is how one group stands in one Component's budget.
type Budget struct {
	Component string `json:"component"`
	Group     string `json:"group"`
	// Hard is empty if no namespace renders one. Excess has each resource of which more is handed out than that.
	Hard      budget.Amounts `json:"hard"`
	HandedOut budget.Amounts `json:"handedOut"`
	Used      budget.Amounts `json:"used"`
	Excess    budget.Amounts `json:"excess,omitempty"`
	// Namespaces hold some of it, or ask to. Waiting are those that are refused, the longest waiting first.
	Namespaces []string `json:"namespaces"`
	Waiting    []string `json:"waiting,omitempty"`
}

// AddBudgets reads the groups of the Overview's namespaces.
func (f *Overview) AddBudgets(ctx context.Context, c *cluster.Cluster) error {
	budgeted := slices.DeleteFunc(slices.Clone(f.Components), func(c *Component) bool { return c.revision == nil || !c.revision.Budgeted })
	if len(budgeted) == 0 {
		return nil
	}
	err := f.readBudgets(ctx, c, budgeted)
	if apierrors.IsForbidden(err) {
		f.Notes, err = append(f.Notes, screen.Plain("The budgets are not shown: "+err.Error())), nil
	}
	return err
}

func (f *Overview) readBudgets(ctx context.Context, c *cluster.Cluster, components []*Component) error {
	server, err := c.FindServer(ctx, "")
	if err != nil {
		return err
	}
	namespaces, err := c.Namespaces(ctx, v1alpha1.LabelPhase)
	if err != nil {
		return err
	}
	shown, all := sets.New[string](), map[string]*render.Component{}
	for _, component := range components {
		all[component.Name] = component.loaded()
	}
	for _, ns := range f.Namespaces {
		shown.Insert(ns.Name)
	}
	for _, component := range components {
		groups, err := preview.Budgets(ctx, preview.Cluster{Config: c.Config, Mapper: c.RESTMapper(), Namespaces: namespaces, ServerNamespace: server.Namespace}, all[component.Name], all)
		if err != nil {
			return fmt.Errorf("read the budget of Component %s: %w", component.Name, err)
		}
		for _, g := range groups {
			if names := g.Budget.With(g.HandedOut).Names(); shown.HasAny(g.Namespaces...) {
				f.Budgets = append(f.Budgets, Budget{component.Name, g.Group, g.Budget, g.HandedOut.Only(names), g.Used.Only(names), g.Excess(), g.Namespaces, g.Waiting})
			}
		}
	}
	slices.SortStableFunc(f.Budgets, func(a, b Budget) int {
		return cmp.Or(min(len(b.Excess), 1)-min(len(a.Excess), 1), min(len(b.Waiting), 1)-min(len(a.Waiting), 1))
	})
	return nil
}

// writeBudgets has a row for each resource of each group.
func writeBudgets(out *screen.Screen, all []Budget, wide bool) {
	if len(all) == 0 {
		return
	}
	shown := all
	if !wide {
		shown = all[:min(len(all), shownNamespaces)]
	}
	text := func(amounts budget.Amounts, name corev1.ResourceName) string {
		if amount, ok := amounts[name]; ok {
			return amount.String()
		}
		return "-"
	}
	rows := [][]string{{"COMPONENT", "GROUP", "RESOURCE", "BUDGET", "HANDED OUT", "USED", "EXCESS", "WAITING"}}
	for _, b := range shown {
		waiting := cmp.Or(screen.Names(b.Waiting, wide), "-")
		for _, name := range b.HandedOut.Names() {
			excess := text(b.Excess, name)
			if excess != "-" {
				excess = out.Paint(screen.Bad, excess)
			}
			rows = append(rows, []string{b.Component, screen.Plain(b.Group), screen.Plain(string(name)), text(b.Hard, name), text(b.HandedOut, name), text(b.Used, name), excess, waiting})
			waiting = ""
		}
	}
	if out.Table(rows); len(shown) < len(all) {
		out.Line("%s", out.Paint(screen.Faint, fmt.Sprintf("and %d more groups (-o wide lists all, and -l chooses)", len(all)-len(shown))))
	}
}
