package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

// subscriberPatience bounds each wait for NATS or nsonboard, either of which may be away.
const subscriberPatience = 2 * time.Second

var errProtocol = errors.New("the subscriber protocol was broken")

// subscribe serves the external Component by docs/protocol.md, until ctx ends or nsonboard breaks the protocol.
func (r *rig) subscribe(ctx context.Context) error {
	for ctx.Err() == nil {
		switch err := r.serveNext(ctx); {
		case errors.Is(err, errProtocol):
			return err
		case err != nil:
			r.checker.Note("subscriber: %v", err)
			sleep(ctx, 250*time.Millisecond)
		}
	}
	return nil
}

// serveNext binds each time, since a fault may have had the durable made again.
func (r *rig) serveNext(ctx context.Context) error {
	bindCtx, cancel := context.WithTimeout(ctx, subscriberPatience)
	defer cancel()
	durable, err := r.js.Consumer(bindCtx, harness.WorkStream, check.DNS)
	if err != nil {
		return fmt.Errorf("bind: %w", err)
	}
	delivery, err := durable.Next(jetstream.FetchMaxWait(time.Second))
	if errors.Is(err, nats.ErrTimeout) {
		return nil // there is no work
	}
	if err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	var message check.Message
	if err := json.Unmarshal(delivery.Data(), &message); err != nil {
		return fmt.Errorf("%w: %w", errProtocol, err)
	}
	r.checker.Served(message)
	if err := r.reportServed(ctx, message); err != nil {
		return errors.Join(err, delivery.NakWithDelay(time.Second))
	}
	return delivery.Ack()
}

func (r *rig) reportServed(ctx context.Context, message check.Message) error {
	result, known := map[string]string{check.Provision: "Active", check.Remove: "Removed"}[message.Type]
	if !known {
		return fmt.Errorf("%w: a message has the type %q", errProtocol, message.Type)
	}
	ctx, cancel := context.WithTimeout(ctx, subscriberPatience)
	defer cancel()
	answer, err := r.js.Conn().RequestWithContext(ctx, "nsonboard.report."+check.DNS+"."+message.Data.Namespace,
		fmt.Appendf(nil, `{"uid": %q, "hash": %q, "result": %q}`, message.Data.UID, message.Data.Hash, result))
	if err != nil {
		return fmt.Errorf("report on %s: %w", message.Data.Namespace, err)
	}
	text := strings.TrimSpace(string(answer.Data))
	r.checker.Note("subscriber: %s for %s is %s", result, message.Data.Namespace, text)
	if text != "accepted" && !strings.HasPrefix(text, "ignored: ") {
		return fmt.Errorf("%w: a sound report was answered with %q", errProtocol, text)
	}
	return nil
}
