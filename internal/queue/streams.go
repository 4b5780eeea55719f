package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nsonboard/nsonboard/internal/metrics"
)

const (
	// requiredMaxBytes is for an account that takes no stream without a size. It holds about 30,000 messages.
	// A full stream drops its oldest, which the sweep publishes again.
	requiredMaxBytes                         = 16 << 20
	codeMaxBytesRequired jetstream.ErrorCode = 10113
)

// ensureStreams makes both streams. With one message a subject, neither can
// hold more than namespaces × components.
func (c *Client) ensureStreams(ctx context.Context) error {
	for _, want := range []jetstream.StreamConfig{
		{Name: WorkStream, Subjects: []string{workPrefix + "*.*"}, Retention: jetstream.WorkQueuePolicy, Description: "Parts that wait for their work"},
		{Name: FailureStream, Subjects: []string{failurePrefix + "*.*"}, Description: "Why each failing part last failed"},
	} {
		want.MaxMsgsPerSubject, want.Replicas, want.Storage = 1, c.replicas, jetstream.FileStorage
		stream, err := c.js.Stream(ctx, want.Name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			_, err = c.js.CreateStream(ctx, want)
			if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeMaxBytesRequired {
				want.MaxBytes = requiredMaxBytes
				_, err = c.js.CreateStream(ctx, want)
			}
		case err == nil && stream.CachedInfo().Config.Replicas != want.Replicas:
			// Only this setting: an administrator's placement and limits stay.
			resized := stream.CachedInfo().Config
			resized.Replicas = want.Replicas
			_, err = c.js.UpdateStream(ctx, resized)
		}
		if err != nil {
			return fmt.Errorf("make stream %s: %w", want.Name, err)
		}
	}
	return nil
}

// Publish stores the messages, each in place of its part's last one, and waits for JetStream's word.
func (c *Client) Publish(ctx context.Context, works ...Work) (err error) {
	defer func() {
		if err != nil {
			metrics.PublishFailures.Inc()
			err = fmt.Errorf("publish to %s: %w", WorkStream, err)
		}
	}()
	futures := make([]jetstream.PubAckFuture, len(works))
	for i, work := range works {
		if futures[i], err = send(c, work.Key, workPrefix, NewEvent(typePrefix+string(work.Action), work.Namespace, work)); err != nil {
			return err
		}
	}
	return await(ctx, futures...)
}

// PublishFailure stores why a part failed, in place of the last reason.
func (c *Client) PublishFailure(ctx context.Context, failure Failure) error {
	future, err := send(c, failure.Key, failurePrefix, NewEvent(failureType, failure.Namespace, failure))
	if err == nil {
		err = await(ctx, future)
	}
	if err != nil {
		return fmt.Errorf("publish to %s: %w", FailureStream, err)
	}
	return nil
}

func send[T any](c *Client, key Key, prefix string, event CloudEvent[T]) (jetstream.PubAckFuture, error) {
	if err := c.up(); err != nil {
		return nil, err
	}
	subject, err := key.subject(prefix)
	if err != nil {
		return nil, err
	}
	data, err := encode(event)
	if err != nil {
		return nil, err
	}
	return c.js.PublishAsync(subject, data, jetstream.WithRetryAttempts(0))
}

func await(ctx context.Context, futures ...jetstream.PubAckFuture) error {
	for _, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Queued returns the parts that have a message which is not yet acked, and the stream's last sequence.
func (c *Client) Queued(ctx context.Context) (keys map[Key]bool, last uint64, err error) {
	return c.keysIn(ctx, WorkStream, workPrefix)
}

// Failing returns the parts that have a Failure.
func (c *Client) Failing(ctx context.Context) (map[Key]bool, error) {
	keys, _, err := c.keysIn(ctx, FailureStream, failurePrefix)
	return keys, err
}

func (c *Client) keysIn(ctx context.Context, name, prefix string) (keys map[Key]bool, last uint64, err error) {
	keys = map[Key]bool{}
	err = c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) error {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
		if err != nil {
			return err
		}
		for subject := range info.State.Subjects {
			keys[keyOf(subject, prefix)] = true
		}
		last = info.State.LastSeq
		return nil
	})
	return keys, last, err
}

// Withdraw removes a part's message, unless it was published after the sequence that Queued gave.
func (c *Client) Withdraw(ctx context.Context, key Key, last uint64) error {
	return c.purge(ctx, WorkStream, workPrefix+key.Component+"."+key.Namespace, jetstream.WithPurgeSequence(last+1))
}

// DropStranded removes those of the messages that were delivered, and that nothing waits for. A server that is
// killed between storing an ack and deleting its message keeps the message for ever, and never sends it again.
func (c *Client) DropStranded(ctx context.Context, queued map[Key]bool, awaited func(Key) bool) error {
	suspects := map[string][]Key{}
	for key := range queued {
		if !awaited(key) {
			suspects[key.Component] = append(suspects[key.Component], key)
		}
	}
	var errs []error
	for component, keys := range suspects {
		errs = append(errs, c.withStream(ctx, WorkStream, func(ctx context.Context, stream jetstream.Stream) error {
			consumer, err := stream.Consumer(ctx, component)
			if errors.Is(err, jetstream.ErrConsumerNotFound) {
				return nil // a new one gets every message
			}
			for _, key := range keys {
				// Asked again, since only a message that is published from now on is sure to lie past the purge.
				if err == nil && consumer.CachedInfo().Delivered.Stream > 0 && !awaited(key) {
					err = stream.Purge(ctx, jetstream.WithPurgeSubject(workPrefix+key.Component+"."+key.Namespace),
						jetstream.WithPurgeSequence(consumer.CachedInfo().Delivered.Stream+1))
				}
			}
			return err
		}))
	}
	return errors.Join(errs...)
}

// ClearFailure removes a part's Failure.
func (c *Client) ClearFailure(ctx context.Context, key Key) error {
	return c.purge(ctx, FailureStream, failurePrefix+key.Component+"."+key.Namespace)
}

func (c *Client) purge(ctx context.Context, name, subject string, options ...jetstream.StreamPurgeOpt) error {
	return c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, append(options, jetstream.WithPurgeSubject(subject))...)
	})
}

// withStream does nothing where the stream is missing, which is as good as empty.
func (c *Client) withStream(ctx context.Context, name string, use func(context.Context, jetstream.Stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.up(); err != nil {
		return err
	}
	stream, err := c.js.Stream(ctx, name)
	if err == nil {
		err = use(ctx, stream)
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	return nil
}
