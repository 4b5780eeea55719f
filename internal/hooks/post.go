package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	defaultTimeout = 10 * time.Second
	maxReplyBytes  = 64 << 10
	maxOutputs     = 16
	maxOutputBytes = 2 << 10
)

// payload is the data of a call's CloudEvent.
type payload struct {
	queue.Key
	Hook      string            `json:"hook"`
	UID       string            `json:"uid"`
	Requester string            `json:"requestedBy"`
	Params    map[string]string `json:"params"`
	// Outputs are those that the hook last returned.
	Outputs map[string]string `json:"outputs,omitempty"`
}

func timeoutOf(hook v1alpha1.Hook) time.Duration {
	if hook.Timeout == nil {
		return defaultTimeout
	}
	return hook.Timeout.Duration
}

// post makes one call, and returns the outputs in its reply or, if it has none, the earlier ones.
func (c *Caller) post(ctx context.Context, record *records.Record, call records.Call, eventType string) (map[string]string, error) {
	if r := kube.DryRunOf(ctx); r != nil {
		r.Calls = append(r.Calls, "hook "+call.Hook.Name+": "+eventType[strings.LastIndex(eventType, ".")+1:])
		return nil, nil
	}
	data := payload{Key: record.Key, Hook: call.Hook.Name, UID: record.UID, Requester: call.Requester, Params: call.Params, Outputs: call.Outputs}
	if data.Params == nil {
		data.Params = map[string]string{}
	}
	event := queue.NewEvent(eventType, record.Namespace, data)
	event.ID, event.Time = call.ID, call.Time

	reply, err := c.send(ctx, call.Hook, event)
	var outputs map[string]string
	if err == nil && eventType != typeOffboard {
		if outputs, err = readOutputs(reply); outputs == nil {
			outputs = call.Outputs
		}
	}
	if err != nil {
		return nil, failed(err)
	}
	return outputs, nil
}

// failed lets a missing right keep its reason, by which the Component's status finds the rule to add.
func failed(err error) error {
	if cause.Reason(err) == v1alpha1.ReasonMissingRights {
		return err
	}
	return &cause.Error{Reason: v1alpha1.ReasonHookFailed, RetryAfter: cause.RetryAfter(err), Err: err}
}

func (c *Caller) send(ctx context.Context, hook v1alpha1.Hook, event queue.CloudEvent[payload]) (reply []byte, err error) {
	keys, err := c.signingKeys(ctx, hook.SecretRef)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(event)
	if err != nil {
		return nil, fmt.Errorf("encode the event: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(hook))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/cloudevents+json")
	request.Header.Set("User-Agent", "nsonboard")
	request.Header.Set("Webhook-Id", event.ID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(keys, event.ID, timestamp, body))

	response, err := c.client(hook.CABundle).Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s gave no answer within %s", hook.URL, timeoutOf(hook))
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	if response.StatusCode/100 != 2 {
		// The body is left out: tenants read the part's message, and an error page may tell too much.
		return nil, &cause.Error{
			Reason: v1alpha1.ReasonHookFailed, RetryAfter: retryAfter(response.Header.Get("Retry-After")),
			Err: fmt.Errorf("%s answered %d %s", hook.URL, response.StatusCode, http.StatusText(response.StatusCode)),
		}
	}
	if reply, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1)); err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	return reply, nil
}

// retryAfter reads seconds or a date. Anything else asks for no delay.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}

// readOutputs takes {"outputs": {…}}. A reply that is no JSON object, such as "ok", has none.
func readOutputs(reply []byte) (map[string]string, error) {
	if len(reply) > maxReplyBytes {
		return nil, fmt.Errorf("the reply is larger than the limit of %d bytes", maxReplyBytes)
	}
	if !bytes.HasPrefix(bytes.TrimSpace(reply), []byte("{")) {
		return nil, nil
	}
	var parsed struct {
		Outputs map[string]string `json:"outputs"`
	}
	if err := json.Unmarshal(reply, &parsed); err != nil {
		return nil, fmt.Errorf("the reply's outputs must map names to texts: %w", err)
	}
	if len(parsed.Outputs) > maxOutputs {
		return nil, fmt.Errorf("the reply has %d outputs, and the limit is %d", len(parsed.Outputs), maxOutputs)
	}
	for name, value := range parsed.Outputs {
		if len(name)+len(value) > maxOutputBytes {
			return nil, fmt.Errorf("the output %.80q is larger than the limit of %d bytes", name, maxOutputBytes)
		}
	}
	return parsed.Outputs, nil
}
