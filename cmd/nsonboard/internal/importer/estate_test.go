package importer_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/offline"
	"github.com/nsonboard/nsonboard/test/harness/estate"
)

// applied returns what the Components give the namespaces in some files, each object as JSON by its place.
func (i imported) applied(files string) map[string]string {
	i.t.Helper()
	set := read(i.t, i.output+"\n---\n"+files)
	for _, ns := range set.Namespaces {
		if ns.Labels == nil {
			ns.Labels = map[string]string{}
		}
		ns.Labels["nsonboard.dev/enabled"] = "true"
	}
	rendered, err := offline.Render(set, offline.Options{})
	if err != nil {
		i.t.Fatalf("%v for:\n%s", err, i.output)
	}
	objects := map[string]string{}
	for _, o := range rendered.Objects {
		// These are spelled out, and the API server stores neither.
		objects[o.Ref.Kind.Kind+" "+o.Ref.Namespace+"/"+o.Ref.Name] = strings.NewReplacer(`"ingress":[],`, "", `"egress":[],`, "").Replace(expr.JSON(o.Content.Object))
	}
	return objects
}

// changesNothing wants each object of the files to be given as it is, or else listed, and returns how many are given.
func (i imported) changesNothing(files string) (taken, all int) {
	i.t.Helper()
	given, objects := i.applied(files), read(i.t, files).Objects
	taken = len(given)
	for _, o := range objects {
		place := o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName()
		got, isGiven := given[place]
		if listed := strings.Contains(strings.Join(i.Refusals, "\n"), place+": not imported"); listed == isGiven {
			i.t.Errorf("%s is listed: %v, and given: %v", place, listed, isGiven)
		} else if isGiven && got != expr.JSON(o.Object) {
			i.t.Errorf("%s is\n%s\nand would be\n%s", place, expr.JSON(o.Object), got)
		}
		delete(given, place)
	}
	if len(given) > 0 {
		i.t.Errorf("these would be made: %v", given)
	}
	return taken, len(objects)
}

// newcomer wants these objects for a new namespace with some labels, and returns them as one text.
func (i imported) newcomer(labels string, want ...string) string {
	i.t.Helper()
	given := i.applied("{apiVersion: v1, kind: Namespace, metadata: {name: new, labels: {" + labels + "}}}")
	if got := slices.Sorted(maps.Keys(given)); !slices.Equal(got, want) {
		i.t.Errorf("a new namespace with {%s} gets %q, want %q from:\n%s", labels, got, want, i.output)
	}
	return fmt.Sprint(given)
}

func (i imported) resources() (count int) {
	for _, c := range read(i.t, i.output).Components {
		count += len(c.Spec.Resources)
	}
	return count
}

func TestAnEstateKeepsWhatItHas(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			labelled := seed%2 == 0
			files := estate.Seeded(seed, 60, labelled)
			result := importText(t, files, importer.Options{})
			if taken, all := result.changesNothing(files); 10*taken < 9*all || result.resources() > 25 {
				t.Errorf("%d resources take over %d of %d objects", result.resources(), taken, all)
			}
			usual := []string{"LimitRange new/default-limits", "NetworkPolicy new/default-deny", "ResourceQuota new/small", "RoleBinding new/auditors"}
			result.newcomer("", usual...)
			if !labelled {
				if strings.Contains(result.output, "parameters:") {
					t.Errorf("a label that explains nothing is a parameter in:\n%s", result.output)
				}
				return
			}
			usual[2] = "ResourceQuota new/large"
			contains(t, result.newcomer("example.com/team: fresh, example.com/size: large", append(usual, "RoleBinding new/namespace-admin-fresh")...), `"name":"fresh"`)
			contains(t, result.output, "label: example.com/size\n      default: \"\"\n      restricted: true", "label: example.com/team\n      default: \"\"\n      restricted: true")
		})
	}
}

func binding(namespace, name, role string, groups ...string) string {
	var subjects []string
	for _, group := range groups {
		subjects = append(subjects, fmt.Sprintf("{kind: Group, name: %q}", group))
	}
	return fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %s, name: %q}, roleRef: {kind: ClusterRole, name: %s}, subjects: [%s]}\n",
		namespace, name, role, strings.Join(subjects, ", "))
}

// tenants returns n0 to n19, with the labels and objects that a function gives.
func tenants(each func(i int, name string) (labels, objects string)) string {
	var files strings.Builder
	for i := range 20 {
		labels, objects := each(i, fmt.Sprint("n", i))
		fmt.Fprintf(&files, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: n%d, labels: {%s}}}\n%s", i, labels, objects)
	}
	return files.String()
}

func TestANewNamespaceNeverGetsATeamsAccess(t *testing.T) {
	team := func(i, blue int) string { return map[bool]string{true: "blue", false: fmt.Sprint("team", i)}[i < blue] }
	for name, c := range map[string]struct {
		objects func(i int, ns string) string
		want    []string
	}{
		"a team has nearly all":     {func(i int, ns string) string { return binding(ns, "admins", "admin", team(i, 18)) }, nil},
		"and bindings are named so": {func(i int, ns string) string { return binding(ns, "admin-"+team(i, 18), "admin", team(i, 18)) }, nil},
		"and the others have no admin": {func(i int, ns string) string {
			return strings.Repeat(binding(ns, "admins", "admin", "blue"), min(1, 13/(i+1)))
		}, nil},
		"and the others have another role": {func(i int, ns string) string {
			return binding(ns, team(i, 16), map[bool]string{true: "admin", false: "edit"}[i < 16], team(i, 16))
		}, nil},
		"its cloud role": {func(i int, ns string) string {
			return fmt.Sprintf("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: app, annotations: {example.com/role: %s}}}\n", ns, team(i, 16))
		}, nil},
		"beside the platform's": {func(i int, ns string) string { return binding(ns, "admins", "admin", "sre", team(i, 16)) }, nil},
		"the platform has its own": {func(i int, ns string) string {
			return binding(ns, "admin-"+team(i, 16), "admin", team(i, 16)) + strings.Repeat(binding(ns, "admin-sre", "admin", "sre"), min(1, i))
		}, []string{"RoleBinding new/admin-sre"}},
		"the group is named for the namespace": {func(_ int, ns string) string { return binding(ns, ns, "admin", ns+"-admins") }, []string{"RoleBinding new/new"}},
	} {
		t.Run(name, func(t *testing.T) {
			files := tenants(func(i int, ns string) (string, string) {
				return "env: " + []string{"dev", "prod"}[i%2], c.objects(i, ns)
			})
			result := importText(t, files, importer.Options{})
			result.changesNothing(files)
			if given := result.newcomer("env: prod", c.want...); strings.Contains(given, "blue") {
				t.Errorf("it gets %s", given)
			}
		})
	}
}

func TestAGroupThatIsNamedForALabelFollowsIt(t *testing.T) {
	files := tenants(func(_ int, ns string) (string, string) {
		return "team: blue", binding(ns, "admins", "admin", "blue-admins")
	})
	result := importText(t, files, importer.Options{})
	result.changesNothing(files)
	result.newcomer("")
	contains(t, result.newcomer("team: red", "RoleBinding new/admins"), "red-admins")
}

func TestARoleForEachTeamIsOneResource(t *testing.T) {
	files := tenants(func(i int, ns string) (string, string) {
		name := fmt.Sprint("ops-of-", i/2)
		return "", binding(ns, name, name, fmt.Sprint("team", i/2)) +
			fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %s, name: %s}, rules: [{verbs: [get]}]}\n", ns, name)
	})
	result := importText(t, files, importer.Options{})
	if taken, all := result.changesNothing(files); taken != all || result.resources() != 2 {
		t.Errorf("%d resources take over %d of %d objects", result.resources(), taken, all)
	}
	result.newcomer("")
}

// TestAnyEstateIsKept has names, labels and texts that run into each other.
func TestAnyEstateIsKept(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(1+random.IntN(len(from)))] }
		files := tenants(func(_ int, ns string) (labels, objects string) {
			team := pick("blue", "red", "n1", "admin", "1")
			text := func() string {
				return pick("x", ns, team, "$"+team, "${"+ns+"}", team+"."+ns, "$${a}", "", "$", "params.team", "n1")
			}
			for _, name := range slices.Compact([]string{pick("a", ns, team), pick("a", "b")}) {
				objects += fmt.Sprintf("---\n{apiVersion: example.com/v1, kind: Thing, metadata: {namespace: %s, name: %q}, spec: {%q: %q, n: %s, list: [%s]}}\n",
					ns, name, pick("k", "${k}", "a.b", "in"), text(), pick("1", "2.5", "true", "{}", "{a: 1}"), pick("", fmt.Sprintf("%q", text()), "[], {k: v}"))
			}
			return pick(fmt.Sprintf("team: %q", team), "tier: gold", ""), objects + binding(ns, pick("admins", "admin-"+team, ns), pick("admin", "view"), text()+"g", team)
		})
		t.Run(fmt.Sprint(seed), func(t *testing.T) { importText(t, files, importer.Options{}).changesNothing(files) })
	}
}

func TestAnEstatesSecretsAreNeverPrintedOrHandedOn(t *testing.T) {
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {password: hunter%d}}\n"
	files := tenants(func(i int, ns string) (string, string) {
		return "", fmt.Sprintf(secret+secret, ns, "pull", i/19, ns, "db", i/12)
	})
	result := importText(t, files, importer.Options{})
	if all := fmt.Sprint(result.output, result.Remarks, result.Refusals); strings.Contains(all, "hunter") || len(result.Refusals) != 21 {
		t.Errorf("%d are listed in:\n%s", len(result.Refusals), all)
	}
	result.notes("its source is the one in n0")
	if given := result.applied(files); len(given) != 18 || given["Secret n19/pull"] != "" {
		t.Errorf("the copies are %v", slices.Sorted(maps.Keys(given)))
	}
}

func TestALargeEstateIsSplit(t *testing.T) {
	files := tenants(func(i int, ns string) (string, string) {
		const settings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: x%s}}\n"
		objects := fmt.Sprintf(settings, ns, "own", strings.Repeat(fmt.Sprint(i%10), 30_000+i))
		if i < 11 {
			objects += fmt.Sprintf(settings, ns, "huge", strings.Repeat("y", 210<<10))
		}
		return "", objects + binding(ns, "sre", "admin", "sre")
	})
	result := importText(t, files, importer.Options{Name: "old"})
	if taken, _ := result.changesNothing(files); taken != 40 {
		t.Errorf("%d objects are taken over", taken)
	}
	contains(t, result.output, "name: old-objects4\n", "ns.name >= ")
	contains(t, result.Refusals[0], "larger than the 200 KiB", "--from-namespace")
}

func BenchmarkAnEstateOfAThousand(b *testing.B) {
	files := estate.Seeded(1, 1000, true)
	for b.Loop() {
		importText(b, files, importer.Options{})
	}
}
