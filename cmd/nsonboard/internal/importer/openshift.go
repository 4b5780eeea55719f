package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// projectTemplate is OpenShift's Template.
type projectTemplate struct {
	Objects    []map[string]any    `json:"objects"`
	Labels     map[string]string   `json:"labels"`
	Parameters []templateParameter `json:"parameters"`
}

type templateParameter struct {
	Name     string `json:"name"`
	Value    string `json:"value"`
	Generate string `json:"generate"`
}

var (
	templateReference = regexp.MustCompile(`\$\{\{(\w+)\}\}|\$\{(\w+)\}`)

	requester = v1alpha1.Parameter{Name: "requester", Annotation: "openshift.io/requester", Default: new(""), Restricted: true}
	// projectValues are what OpenShift gives a project's template, and the annotations in which it keeps them.
	projectValues = map[string]expr.Value{
		"PROJECT_NAME":            nsName,
		"PROJECT_DISPLAYNAME":     nsAnnotations.Key("openshift.io/display-name").Default(expr.Constant("")),
		"PROJECT_DESCRIPTION":     nsAnnotations.Key("openshift.io/description").Default(expr.Constant("")),
		"PROJECT_REQUESTING_USER": expr.Text("params." + requester.Name), "PROJECT_ADMIN_USER": expr.Text("params." + requester.Name),
	}
)

// isProjectTemplate is false for the Template of an application, which is an object like any other.
func isProjectTemplate(object manifests.Object) bool {
	return object.GroupVersionKind().GroupKind().String() == "Template.template.openshift.io" &&
		strings.Contains(expr.JSON(object.Object["objects"]), "${PROJECT_NAME}")
}

func (r *Result) addProjectTemplate(object manifests.Object) error {
	var t projectTemplate
	if err := kjson.Unmarshal([]byte(expr.JSON(object.Object)), &t); err != nil {
		return object.Origin.Errorf("", "this is no Template, which has lists of objects and parameters, and labels")
	}
	d := &draft{name: r.freeName(object.GetName()), comments: []string{"From the OpenShift " + title(object) + "."}}
	for i, content := range t.Objects {
		path, subject := fmt.Sprintf("objects[%d]", i), title(manifests.Object{Unstructured: &unstructured.Unstructured{Object: content}})
		res, notes, err := t.resource(content)
		if err == nil && res != nil {
			if res.When != "" {
				d.spec.Parameters = []v1alpha1.Parameter{requester}
			}
			err = check(v1alpha1.ComponentSpec{Parameters: d.spec.Parameters, Resources: append(slices.Clip(d.spec.Resources), *res)})
		}
		if err != nil {
			r.refuse(object.Origin.Errorf(path, "%s is not imported: %v", subject, err))
		} else if res != nil {
			d.spec.Resources = append(d.spec.Resources, *res)
			for _, text := range notes {
				r.note(d, object.Origin, path, subject, text)
			}
		}
	}
	if len(d.spec.Resources) == 0 {
		r.remark(object.Origin, "", "passed over, since it makes nothing but the project")
		return nil
	}
	r.note(d, object.Origin, "", "mode Initial", "each object is made once, as in OpenShift, but also in an older project that lacks it")
	r.drafts = append(r.drafts, d)
	return nil
}

// resource returns nil for a Project that has nothing but what OpenShift gives it.
func (t projectTemplate) resource(content map[string]any) (res *v1alpha1.Resource, notes []string, err error) {
	object := &unstructured.Unstructured{Object: content}
	res, notes = &v1alpha1.Resource{Mode: v1alpha1.ModeInitial}, tidy(object, false)
	if len(t.Labels) > 0 {
		object.SetLabels(labels.Merge(object.GetLabels(), t.Labels))
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Project.project.openshift.io", "Namespace":
		dropFields(content, "", func(path string, value any) bool {
			return path == "spec" || strings.HasPrefix(path, "metadata.annotations.openshift.io/") && strings.HasPrefix(fmt.Sprint(value), "${PROJECT_")
		})
		if tidy(object, false); len(object.GetLabels())+len(object.GetAnnotations()) == 0 {
			return nil, nil, nil
		}
		content["apiVersion"], content["kind"], res.Mode = "v1", "Namespace", v1alpha1.ModePatch
		notes = append(notes, "OpenShift sets its labels and annotations once. Here they are put back")
	case "Secret":
		notes = append(notes, "as in the template, its values stand in the manifest. A copy would keep them out")
	}
	object.SetNamespace("") // OpenShift puts each object into the project
	manifest, _ := mapTexts(content, "", func(_, text string) any {
		value, failure := t.filled(text)
		err = cmp.Or(err, failure)
		return value.Template()
	}, func(_, key string) string {
		value, failure := t.filled(key)
		err = cmp.Or(err, failure)
		return value.Interpolated()
	}).(map[string]any)
	dropped, unknown := dropUnknownFields(manifest)
	if res.Manifest = encode(manifest); strings.Contains(string(res.Manifest.Raw), "params."+requester.Name) {
		res.When = "params." + requester.Name + " != ''"
		notes = append(notes, "the user is the one in the annotation "+requester.Annotation+". A namespace without it goes without the object")
	}
	return res, append(notes, dropped...), cmp.Or(err, unknown)
}

// filled puts the parameters into a text. As in OpenShift, a name that is no parameter stays, and ${{NAME}} alone is JSON.
func (t projectTemplate) filled(text string) (expr.Value, error) {
	var pieces []expr.Value
	start := 0
	for _, at := range templateReference.FindAllStringIndex(text, -1) {
		reference := text[at[0]:at[1]]
		name, typed := strings.Trim(reference, "${}"), strings.HasPrefix(reference, "${{")
		declared := slices.IndexFunc(t.Parameters, func(p templateParameter) bool { return p.Name == name })
		value, given := projectValues[name]
		switch {
		case typed && reference != text, declared < 0 && !given:
			continue
		case given:
		case t.Parameters[declared].Value == "" && t.Parameters[declared].Generate != "":
			return expr.Constant(""), fmt.Errorf("the generated parameter %s is not translated; a Secret can take random(n)", name)
		default:
			var parsed any
			if value = expr.Constant(t.Parameters[declared].Value); typed && kjson.Unmarshal([]byte(t.Parameters[declared].Value), &parsed) == nil {
				return expr.Constant(parsed), nil
			}
		}
		pieces, start = append(pieces, expr.Constant(text[start:at[0]]), value), at[1]
	}
	return expr.Concatenate(append(pieces, expr.Constant(text[start:]))...), nil
}
