package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

const (
	// natsStore is small, so that it is quick to fill.
	natsStore = "max_file_store: 4MB"
	// storeFull is JetStream's code for insufficient resources.
	storeFull jetstream.ErrorCode = 10023
	ballast                       = "BALLAST"
)

func (r *rig) killNATS(ctx context.Context, s step) error {
	r.nats[0].Kill()
	sleep(ctx, s.lasts)
	return r.nats[0].Start(ctx)
}

func (r *rig) emptyNATS(ctx context.Context, s step) error {
	if err := r.nats[0].Wipe(); err != nil {
		return err
	}
	return r.killNATS(ctx, s)
}

func (r *rig) freezeNATS(ctx context.Context, s step) error {
	r.nats[0].Freeze()
	defer r.nats[0].Thaw()
	sleep(ctx, s.lasts)
	return nil
}

// loseNATSNode kills the server that leads the stream. It does not come back.
func (r *rig) loseNATSNode(ctx context.Context, s step) error {
	err := r.persist(ctx, func(ctx context.Context) error {
		stream, err := r.js.Stream(ctx, harness.WorkStream)
		if err != nil {
			return err
		}
		for _, member := range r.nats {
			if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Leader == member.Name {
				member.Kill()
				return nil
			}
		}
		return errors.New("the stream has no leader")
	})
	sleep(ctx, s.lasts)
	return err
}

func (r *rig) deleteStream(ctx context.Context, s step) error {
	defer sleep(ctx, s.lasts)
	return r.persist(ctx, func(ctx context.Context) error { return r.js.DeleteStream(ctx, harness.WorkStream) })
}

func (r *rig) deleteConsumer(ctx context.Context, s step) error {
	defer sleep(ctx, s.lasts)
	return r.persist(ctx, func(ctx context.Context) error {
		return r.js.DeleteConsumer(ctx, harness.WorkStream, check.Components[s.variant%len(check.Components)])
	})
}

// fillNATS has another stream take up the store, and whatever room acks make in it.
func (r *rig) fillNATS(ctx context.Context, s step) error {
	err := r.persist(ctx, func(ctx context.Context) error {
		_, err := r.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: ballast})
		return err
	})
	for end := time.Now().Add(s.lasts); err == nil && time.Now().Before(end) && sleep(ctx, 100*time.Millisecond); {
		err = r.fill(ctx)
	}
	if err != nil {
		return fmt.Errorf("fill the store: %w", err)
	}
	return r.js.DeleteStream(ctx, ballast)
}

// fill returns nil once JetStream has refused even one byte.
func (r *rig) fill(ctx context.Context) error {
	for size := 1 << 18; size > 0; {
		_, err := r.js.Publish(ctx, ballast, make([]byte, size))
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == storeFull {
			size /= 8
		} else if err != nil {
			return err
		}
	}
	return nil
}

// persist tries until it works, since another fault may stand in the way.
func (r *rig) persist(ctx context.Context, try func(context.Context) error) error {
	return harness.Poll(ctx, 2*time.Minute, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		return try(ctx)
	})
}

// watchBacklog shows the checker the streams' lengths, whenever NATS tells them.
func (r *rig) watchBacklog(ctx context.Context) {
	for sleep(ctx, 500*time.Millisecond) {
		for _, name := range []string{harness.WorkStream, harness.FailureStream} {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			if stream, err := r.js.Stream(ctx, name); err == nil {
				r.checker.Backlog(name, int(stream.CachedInfo().State.Msgs))
			}
			cancel()
		}
	}
}
