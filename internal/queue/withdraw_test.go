package queue_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a client of a new nats-server, whose streams are made and empty.
func connect(t *testing.T) *queue.Client {
	t.Helper()
	server, err := harness.StartNATS(t.Context(), t.TempDir(), harness.NATSOptions{})
	must(t, err)
	t.Cleanup(server.Kill)
	client, err := queue.Connect(queue.Config{URL: server.URL}, zap.NewNop())
	must(t, err)
	t.Cleanup(client.Close)
	must(t, harness.Poll(t.Context(), time.Minute, func(ctx context.Context) error {
		return client.Tidy(ctx, func(string) bool { return true })
	}))
	return client
}

func TestWithdrawTakesOnlyAMessageThatQueuedSaw(t *testing.T) {
	part, other := queue.Key{Component: "quota", Namespace: "team"}, queue.Key{Component: "quota", Namespace: "other"}
	for title, c := range map[string]struct {
		before, after []queue.Key
		want          map[queue.Key]bool
	}{
		"the stream's last message":    {before: []queue.Key{other, part}, want: map[queue.Key]bool{other: true}},
		"an earlier message":           {before: []queue.Key{part, other}, want: map[queue.Key]bool{other: true}},
		"one published afterwards":     {before: []queue.Key{other}, after: []queue.Key{part}, want: map[queue.Key]bool{part: true, other: true}},
		"one that replaced the seen":   {before: []queue.Key{part}, after: []queue.Key{part}, want: map[queue.Key]bool{part: true}},
		"the first of an empty stream": {after: []queue.Key{part}, want: map[queue.Key]bool{part: true}},
	} {
		t.Run(title, func(t *testing.T) {
			client := connect(t)
			publish := func(keys []queue.Key) {
				for _, key := range keys {
					must(t, client.Publish(t.Context(), queue.Work{Key: key, Action: queue.Provision}))
				}
			}
			publish(c.before)
			_, last, err := client.Queued(t.Context())
			must(t, err)
			publish(c.after)

			must(t, client.Withdraw(t.Context(), part, last))

			left, _, err := client.Queued(t.Context())
			must(t, err)
			if !maps.Equal(left, c.want) {
				t.Errorf("the stream holds %v, want %v", left, c.want)
			}
		})
	}
}
