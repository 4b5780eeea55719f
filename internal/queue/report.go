package queue

import (
	"context"
	"encoding/json"
	"errors"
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
	// Replica names the process. Its failure outranks the success of any other
	// for ValidForSeconds, so that a part is not Active while one replica cannot serve it.
	Replica         string `json:"replica,omitempty"`
	ValidForSeconds int    `json:"validForSeconds,omitempty"`
}

// The first word of the answer to a report.
const (
	answerAccepted = "accepted"
	answerIgnored  = "ignored"
	answerRefused  = "refused"
)

const (
	// maxOpenReports bounds the reports that are taken at once.
	maxOpenReports = 64
	maxReplicaName = 512
)

// SendReport waits for the leader to take the report. That it was out of date, and ignored, is no error.
func (c *Client) SendReport(ctx context.Context, report Report) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("report %s: %w", report.Key, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	subject, err := report.subject(reportPrefix)
	if err != nil {
		return err
	}
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	if err := c.up(); err != nil {
		return err
	}
	answer, err := c.conn.RequestWithContext(ctx, subject, data)
	if err == nil && strings.HasPrefix(string(answer.Data), answerRefused) {
		return errors.New(string(answer.Data))
	}
	return err
}

// ServeReports passes each report to take, several at once, until ctx ends.
// Take returns why it ignored one. Refuse gets those that cannot be read.
func (c *Client) ServeReports(ctx context.Context, take func(Report) error, refuse func(Key, error)) error {
	serve := func(msg *nats.Msg) {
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
	}
	open := make(chan struct{}, maxOpenReports)
	subscription, err := c.conn.Subscribe(reportPrefix+"*.*", func(msg *nats.Msg) {
		select {
		case open <- struct{}{}:
			go func() {
				defer func() { <-open }()
				serve(msg)
			}()
		case <-ctx.Done():
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to reports: %w", err)
	}
	<-ctx.Done()
	err = subscription.Unsubscribe()
	for range maxOpenReports {
		open <- struct{}{} // waits for those in hand
	}
	if err != nil {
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
	case len(report.Replica) > maxReplicaName:
		return report, &BadMessageError{Malformed, fmt.Sprintf("replica is longer than %d bytes", maxReplicaName)}
	}
	return report, nil
}
