package queue

import (
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Delivery is one delivery of a message. One made outside this package has no message, and answering it does nothing.
type Delivery struct {
	Work Work
	// Attempt counts the message's deliveries, from 1.
	Attempt int
	// Sequence is the message's place in the stream.
	Sequence uint64
	// Err is a *BadMessageError if the message could not be read. Work then has only its Key.
	Err error

	msg jetstream.Msg
}

func newDelivery(msg jetstream.Msg) *Delivery {
	d := &Delivery{msg: msg, Attempt: 1}
	d.Work, d.Err = decodeWork(msg.Subject(), msg.Data())
	if metadata, err := msg.Metadata(); err != nil {
		d.Err = &BadMessageError{Malformed, err.Error()}
	} else {
		d.Attempt, d.Sequence = int(min(metadata.NumDelivered, math.MaxInt32)), metadata.Sequence.Stream
	}
	return d
}

// Local reports whether no message stands behind the Delivery.
func (d *Delivery) Local() bool { return d.msg == nil }

// Ack takes the message out of the stream.
func (d *Delivery) Ack() error { return d.answer(jetstream.Msg.Ack) }

// Nak asks for the message again after a delay.
func (d *Delivery) Nak(delay time.Duration) error {
	return d.answer(func(msg jetstream.Msg) error { return msg.NakWithDelay(delay) })
}

// Terminate takes the message out of the stream, and JetStream's advisory gives the reason.
func (d *Delivery) Terminate(reason string) error {
	return d.answer(func(msg jetstream.Msg) error { return msg.TermWithReason(reason) })
}

// KeepAlive starts AckWait again.
func (d *Delivery) KeepAlive() error { return d.answer(jetstream.Msg.InProgress) }

func (d *Delivery) answer(send func(jetstream.Msg) error) error {
	if d.Local() {
		return nil
	}
	return send(d.msg)
}
