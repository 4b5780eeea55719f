package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
)

// Result is how an external subscriber's work ended.
type Result string

// The results.
const (
	ResultActive  Result = "Active"
	ResultFailed  Result = "Failed"
	ResultRemoved Result = "Removed"
)

// Report is an external subscriber's word on a part. It is not stored: if it
// is lost, the part stays outstanding and the sweep asks again.
type Report struct {
	Key `json:"-"`
	// UID and Hash repeat those of the Work.
	UID     string `json:"uid"`
	Hash    string `json:"hash"`
	Result  Result `json:"result"`
	Message string `json:"message,omitempty"`
	// Permanent marks a failure that waits for the next change, with no retry.
	Permanent bool `json:"permanent,omitempty"`
	// Attempt and RetryIn go into the part's Failure.
	Attempt int    `json:"attempt,omitempty"`
	RetryIn string `json:"retryIn,omitempty"`
}

// The first word of the answer to a report.
const (
	answerAccepted = "accepted"
	answerIgnored  = "ignored"
	answerRefused  = "refused"
)

// SendReport waits for the leader to take the report. Accepted is false for one that is out of date.
func (c *Client) SendReport(ctx context.Context, report Report) (accepted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	subject, err := report.subject(reportPrefix)
	if err != nil {
		return false, fmt.Errorf("report %s: %w", report.Key, err)
	}
	data, err := json.Marshal(report)
	if err != nil {
		return false, fmt.Errorf("report %s: %w", report.Key, err)
	}
	answer, err := c.conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return false, fmt.Errorf("report %s: %w", report.Key, err)
	}
	if strings.HasPrefix(string(answer.Data), answerRefused) {
		return false, fmt.Errorf("report %s: %s", report.Key, answer.Data)
	}
	return string(answer.Data) == answerAccepted, nil
}

// ServeReports passes each report to take, one at a time, until ctx ends.
// Take returns why it ignored one. Refuse gets those that cannot be read.
func (c *Client) ServeReports(ctx context.Context, take func(Report) error, refuse func(Key, error)) error {
	subscription, err := c.conn.Subscribe(reportPrefix+"*.*", func(msg *nats.Msg) {
		answer := answerAccepted
		if report, err := decodeReport(msg); err != nil {
			refuse(report.Key, err)
			answer = answerRefused + ": " + err.Error()
		} else if err := take(report); err != nil {
			answer = answerIgnored + ": " + err.Error()
		}
		if msg.Reply == "" {
			return
		}
		if err := msg.Respond([]byte(answer)); err != nil {
			c.log.Warn("Cannot answer a report", zap.String("subject", msg.Subject), zap.Error(err))
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to reports: %w", err)
	}
	<-ctx.Done()
	if err := subscription.Unsubscribe(); err != nil {
		return fmt.Errorf("unsubscribe from reports: %w", err)
	}
	return nil
}

func decodeReport(msg *nats.Msg) (Report, error) {
	report := Report{Key: keyOf(msg.Subject, reportPrefix)}
	switch err := decodeInto(msg.Data, &report); {
	case err != nil:
		return report, err
	case report.UID == "" || report.Hash == "":
		return report, &BadMessageError{Malformed, "uid and hash must repeat those of the message"}
	case report.Result != ResultActive && report.Result != ResultFailed && report.Result != ResultRemoved:
		return report, &BadMessageError{UnknownType, fmt.Sprintf("result is %.80q, and must be Active, Failed or Removed", report.Result)}
	}
	return report, nil
}
