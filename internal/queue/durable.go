package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// AckWait is how long a delivery may stay silent before it is sent again.
	AckWait = 15 * time.Second

	durableCheckInterval = 2 * time.Second
	pullBatch            = 128
)

// Durable says what to do with one Component's durable consumer.
type Durable struct {
	Component string
	// Make creates the streams and the durable wherever they are missing. Only the leader does.
	Make bool
	// Deliver gets each message, and must not block. Nil leaves them to another program.
	Deliver func(*Delivery)
	// Changed is told of each new error, and of nil when the durable works,
	// at first or again. Messages may have been lost before a nil.
	Changed func(error)
}

// Keep serves a durable until ctx ends. It looks the durable up again and
// again, because a consumer that was deleted, or lost with its store, just falls silent.
func (c *Client) Keep(ctx context.Context, d Durable) {
	var current *subscription
	defer func() { current.stop() }()
	told := "nothing yet"
	for {
		reconnected := c.nextConnect()
		next, err := c.renew(ctx, d, current)
		if ctx.Err() != nil {
			next.stop()
			return
		}
		if state := fmt.Sprint(err); state != told || next != current {
			told = state
			d.Changed(err)
		}
		current = next
		select {
		case <-ctx.Done():
			return
		case <-reconnected:
			current.stop() // its pull requests died with the old connection
		case <-time.After(durableCheckInterval):
		}
	}
}

// subscription is one incarnation of a durable.
type subscription struct {
	created   time.Time
	consuming jetstream.ConsumeContext
	stopped   bool
}

func (s *subscription) stop() {
	if s == nil {
		return
	}
	s.stopped = true
	if s.consuming != nil {
		s.consuming.Stop()
	}
}

func (s *subscription) serves(created time.Time) bool {
	if s == nil || s.stopped || !s.created.Equal(created) {
		return false
	}
	if s.consuming == nil {
		return true
	}
	select {
	case <-s.consuming.Closed():
		return false
	default:
		return true
	}
}

// renew returns the current subscription if it still serves, or cannot be replaced.
func (c *Client) renew(ctx context.Context, d Durable, current *subscription) (*subscription, error) {
	consumer, err := c.lookUp(ctx, d, current == nil)
	if err != nil {
		return current, fmt.Errorf("durable %s: %w", d.Component, err)
	}
	next := &subscription{created: consumer.CachedInfo().Created}
	if current.serves(next.created) {
		return current, nil
	}
	current.stop()
	if d.Deliver == nil {
		return next, nil
	}
	// A server's max_request_batch shows in each consumer, and it refuses every larger pull.
	batch := min(pullBatch, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, pullBatch))
	next.consuming, err = consumer.Consume(func(msg jetstream.Msg) { d.Deliver(newDelivery(msg)) },
		jetstream.PullMaxMessages(batch), jetstream.PullExpiry(10*time.Second), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return current, fmt.Errorf("consume durable %s: %w", d.Component, err)
	}
	return next, nil
}

func (c *Client) lookUp(ctx context.Context, d Durable, first bool) (jetstream.Consumer, error) {
	if err := c.up(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := c.js.Consumer(ctx, WorkStream, d.Component)
	missing := errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
	if !d.Make || (!missing && !first) {
		return consumer, err
	}
	if err := c.ensureStreams(ctx); err != nil {
		return nil, err
	}
	return c.js.CreateOrUpdateConsumer(ctx, WorkStream, jetstream.ConsumerConfig{
		Durable: d.Component, FilterSubject: workPrefix + d.Component + ".*",
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: AckWait, MaxDeliver: -1,
		MaxAckPending: -1, // delayed NAKs count against it, so any limit lets failures block new work
	})
}

// Tidy makes the streams if they are missing, and removes the durables and
// messages of Components that no longer exist.
func (c *Client) Tidy(ctx context.Context, exists func(component string) bool) error {
	queued, _, err := c.Queued(ctx)
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for key := range queued {
		found[key.Component] = true
	}
	err = c.withStream(ctx, WorkStream, func(ctx context.Context, stream jetstream.Stream) error {
		names := stream.ConsumerNames(ctx)
		for name := range names.Name() {
			found[name] = true
		}
		return names.Err()
	})
	for component := range found {
		if !exists(component) {
			err = errors.Join(err, c.removeDurable(ctx, component))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return errors.Join(err, c.ensureStreams(ctx))
}

func (c *Client) removeDurable(ctx context.Context, component string) error {
	err := c.withStream(ctx, WorkStream, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.DeleteConsumer(ctx, component)
	})
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("remove durable %s: %w", component, err)
	}
	return errors.Join(c.purge(ctx, WorkStream, workPrefix+component+".*"), c.purge(ctx, FailureStream, failurePrefix+component+".*"))
}
