package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The bounds on what subscribers can make the leader remember of one part.
const (
	maxFailingReplicas = 16
	maxValidForSeconds = 3600
)

// replicaFailure keeps a part Failed until its replica recovers, or falls silent.
type replicaFailure struct {
	hash    nsmeta.Hash
	message string
	until   time.Time
}

// Reported makes a subscriber's word the part's status.
type Reported struct{ Report queue.Report }

// ReportOutcome is what follows from a report.
type ReportOutcome struct {
	// Ignored says why it was, if it was.
	Ignored error
	// DeleteRecord is the UID of a record whose removal is confirmed.
	DeleteRecord string
	// Failure is for the stream of failures.
	Failure *queue.Failure
}

func (e Reported) answer(s *State) (outcome ReportOutcome) {
	report := e.Report
	p, err := s.reportedPart(report)
	if err != nil {
		return ReportOutcome{Ignored: err}
	}
	p.movedAt, p.ran = s.now, p.goal.hash
	reason, message := v1alpha1.ReasonSubscriberFailed, cmp.Or(cause.Message(report.Message), "The subscriber failed, and gave no message")
	if report.Permanent {
		reason = v1alpha1.ReasonPermanentFailure
	}
	switch standing := p.standingFailure(report, message); {
	case standing != "":
		p.showFailure(v1alpha1.ReasonSubscriberFailed, standing)
	case report.Result == queue.ResultFailed:
		p.showFailure(reason, message)
	case report.Result == queue.ResultRemoved:
		p.showWaiting()
		outcome.DeleteRecord = report.UID // and without it, the part moves on
	default:
		p.showSuccess(Result{})
		p.component.guard.Stays(report.Namespace)
	}
	if report.Result == queue.ResultFailed {
		s.emit(Log{report.Key, true, "A subscriber reports a failure", reason, message, report.Replica, report.Attempt})
		s.emit(CountFailure{report.Component, reason, !report.Permanent})
		outcome.Failure = &queue.Failure{
			Key: report.Key, Attempt: report.Attempt, RetryIn: cause.Brief(report.RetryIn), Reason: reason, Message: message,
		}
	}
	s.reconcile(p.namespace, Demand{p.demand.Priority, queue.TriggerNamespace})
	return outcome
}

func (s *State) reportedPart(report queue.Report) (*part, error) {
	switch c, p := s.components[report.Component], s.part(report.Key); {
	case c == nil || !c.external():
		return nil, fmt.Errorf("there is no external Component %s", report.Component)
	case p == nil || !p.goal.takesWork():
		return nil, errors.New("no work is wanted in that namespace")
	case report.UID != cmp.Or(p.goal.owed, p.namespace.inputs().UID):
		return nil, errors.New("the uid is not that of the namespace")
	case report.Hash != p.goal.hash.String():
		return nil, errors.New("the hash is not the latest")
	case p.isHeld():
		return nil, errors.New("the removal waits for approval")
	case report.Result != queue.ResultFailed && (report.Result == queue.ResultRemoved) != (p.goal.action == remove):
		return nil, fmt.Errorf("the result %s does not answer the message", report.Result)
	default:
		return p, nil
	}
}

// standingFailure notes a replica's word, and returns the message of a replica that still fails, if there is one.
// It is always the same replica's, so that several which fail in turn cause no writes.
func (p *part) standingFailure(report queue.Report, message string) string {
	now := p.component.now
	maps.DeleteFunc(p.replicas, func(replica string, f replicaFailure) bool {
		return replica == report.Replica || f.hash != p.goal.hash || f.until.Before(now) || p.goal.action == remove
	})
	if report.Result == queue.ResultFailed && !report.Permanent && report.ValidForSeconds > 0 && len(p.replicas) < maxFailingReplicas {
		if p.replicas == nil {
			p.replicas = map[string]replicaFailure{}
		}
		p.replicas[report.Replica] = replicaFailure{p.goal.hash, message, now.Add(time.Duration(min(report.ValidForSeconds, maxValidForSeconds)) * time.Second)}
	}
	if len(p.replicas) == 0 {
		return ""
	}
	return p.replicas[slices.Min(slices.Collect(maps.Keys(p.replicas)))].message
}
