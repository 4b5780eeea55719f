package importer

import (
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
)

// These are Kyverno's types, as far as they bear on a generate rule. Its own module would bring in hundreds more.
// A rule is decoded strictly, so that a field which is not here is not lost in silence.

type policySpec struct {
	Rules                          []map[string]any `json:"rules"`
	ApplyRules                     string           `json:"applyRules"`
	GenerateExisting               bool             `json:"generateExisting"`
	GenerateExistingOnPolicyUpdate bool             `json:"generateExistingOnPolicyUpdate"`
	WebhookConfiguration           struct {
		MatchConditions []admissionv1.MatchCondition `json:"matchConditions"`
	} `json:"webhookConfiguration"`
}

type ruleSpec struct {
	Name          string         `json:"name"`
	Match         filters        `json:"match"`
	Exclude       filters        `json:"exclude"`
	Context       []contextEntry `json:"context"`
	Preconditions preconditions  `json:"preconditions"`
	Generate      struct {
		target
		Synchronize                    bool      `json:"synchronize"`
		GenerateExisting               *bool     `json:"generateExisting"`
		OrphanDownstreamOnPolicyDelete bool      `json:"orphanDownstreamOnPolicyDelete"`
		Foreach                        []foreach `json:"foreach"`
	} `json:"generate"`

	// These change nothing that is generated.
	SkipBackgroundRequests bool `json:"skipBackgroundRequests"`
	ImageExtractors        any  `json:"imageExtractors"`
	ReportProperties       any  `json:"reportProperties"`
}

type filters struct {
	filter
	Any []filter `json:"any"`
	All []filter `json:"all"`
}

type filter struct {
	Resources struct {
		Kinds             []string              `json:"kinds"`
		Name              string                `json:"name"`
		Names             []string              `json:"names"`
		Namespaces        []string              `json:"namespaces"`
		Annotations       map[string]string     `json:"annotations"`
		Selector          *metav1.LabelSelector `json:"selector"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
		Operations        []string              `json:"operations"`
	} `json:"resources"`
	Subjects     []rbacv1.Subject `json:"subjects"`
	Roles        []string         `json:"roles"`
	ClusterRoles []string         `json:"clusterRoles"`
}

type contextEntry struct {
	Name      string     `json:"name"`
	ConfigMap *objectRef `json:"configMap"`
	Variable  *struct {
		Value    any    `json:"value"`
		JMESPath string `json:"jmesPath"`
		Default  any    `json:"default"`
	} `json:"variable"`
	APICall         any `json:"apiCall"`
	ImageRegistry   any `json:"imageRegistry"`
	GlobalReference any `json:"globalReference"`
}

type objectRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type target struct {
	objectRef
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	UID        string         `json:"uid"`
	Data       map[string]any `json:"data"`
	Clone      objectRef      `json:"clone"`
	CloneList  struct {
		Namespace string                `json:"namespace"`
		Kinds     []string              `json:"kinds"`
		Selector  *metav1.LabelSelector `json:"selector"`
	} `json:"cloneList"`
}

type foreach struct {
	target
	List          string         `json:"list"`
	Context       []contextEntry `json:"context"`
	Preconditions preconditions  `json:"preconditions"`
}

type preconditions struct {
	Any []expr.Condition `json:"any"`
	All []expr.Condition `json:"all"`
}

// UnmarshalJSON also takes the older form, a list of conditions that must all hold.
func (p *preconditions) UnmarshalJSON(data []byte) error {
	type fields preconditions
	var into any = (*fields)(p)
	if kjson.Unmarshal(data, new([]json.RawMessage)) == nil {
		into = &p.All
	}
	unknown, err := strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	if len(unknown) > 0 {
		return fmt.Errorf("preconditions: %w", unknown[0])
	}
	return err
}
