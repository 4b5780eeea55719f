package hooks

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const keyPrefix = "whsec_"

// sign follows Standard Webhooks: one signature for each key, with spaces between.
func sign(keys [][]byte, id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}

// CheckKey returns the error that every call of a hook would meet for its signing key.
func (c *Caller) CheckKey(ctx context.Context, hook v1alpha1.Hook) error {
	if _, err := c.signingKeys(ctx, hook.SecretRef); err != nil {
		return fmt.Errorf("hook %s: %w", hook.Name, failed(err))
	}
	return nil
}

func (c *Caller) signingKeys(ctx context.Context, ref v1alpha1.SecretRef) ([][]byte, error) {
	secret, err := kube.Timed(ctx, "hook key", func(ctx context.Context) (*corev1.Secret, error) {
		return c.secrets.Get(ctx, ref.Name, metav1.GetOptions{})
	})
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", cause.WithRule(err, []string{"get"}, ref.Name))
	}
	name := cmp.Or(ref.Key, "key")
	keys := parseKeys(string(secret.Data[name]))
	if keys == nil {
		return nil, fmt.Errorf("the key %q of Secret %s/%s must hold whsec_ and then the signing key in base64", name, secret.Namespace, ref.Name)
	}
	return keys, nil
}

// parseKeys returns nil unless every key can be read. It splits at the prefix, since base64 tools wrap a long key over lines.
func parseKeys(text string) (keys [][]byte) {
	text = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), keyPrefix)
	for encoded := range strings.SplitSeq(text, keyPrefix) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err != nil || len(key) == 0 {
			return nil
		}
		keys = append(keys, key)
	}
	return keys
}
