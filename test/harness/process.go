package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = time.Minute
)

// Process is a long-running program that can be stopped, frozen and started again.
type Process struct {
	// Command may be changed while the process is down.
	Command Command
	// LogFile gets the output of every run.
	LogFile string
	// Ready, if set, is polled by Start until it returns nil.
	Ready func(context.Context) error

	mu   sync.Mutex
	last *run
}

// run is one life of a Process.
type run struct {
	process *os.Process
	done    chan struct{}
	err     error // set before done closes
	ended   bool  // by us; guarded by Process.mu
}

// Start launches the program and waits until it is ready. ctx bounds the wait, not the program.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	if err := p.WaitReady(ctx); err != nil {
		p.Kill()
		return err
	}
	return nil
}

// Launch starts the program without waiting for it to be ready.
func (p *Process) Launch() error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.LogFile)
	}
	log, err := os.OpenFile(p.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.Command.prepare(context.Background())
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Command, err)
	}
	started := &run{process: cmd.Process, done: make(chan struct{})}
	go func() {
		started.err = cmd.Wait()
		close(started.done)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = started
	return nil
}

// WaitReady polls Ready, and gives up at once if the program exits.
func (p *Process) WaitReady(ctx context.Context) error {
	if p.Ready == nil {
		return nil
	}
	err := Poll(ctx, startTimeout, func(ctx context.Context) error {
		if !p.Running() {
			return Permanent(errors.Join(errors.New("it exited"), p.current().err))
		}
		return p.Ready(ctx)
	})
	if err != nil {
		return fmt.Errorf("%s is not ready: %w\n%s", p.Command, err, p.Tail(20))
	}
	return nil
}

// Stop sends SIGTERM and waits. It is an error unless the program exits with 0.
func (p *Process) Stop() error {
	last := p.end(syscall.SIGTERM)
	if last == nil {
		return nil
	}
	p.Thaw()
	select {
	case <-last.done:
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s ignored SIGTERM for %s\n%s", p.Command, stopTimeout, p.Tail(20))
	}
	if last.err != nil {
		return fmt.Errorf("%s after SIGTERM: %w\n%s", p.Command, last.err, p.Tail(20))
	}
	return nil
}

// Kill is kill -9, and returns when the program is gone.
func (p *Process) Kill() {
	if last := p.end(syscall.SIGKILL); last != nil {
		<-last.done
	}
}

// Restart is Stop and then Start.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start(ctx)
}

// Freeze sends SIGSTOP: connections stay open and nothing answers.
func (p *Process) Freeze() { p.current().signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.current().signal(syscall.SIGCONT) }

// Running reports whether the program is alive, frozen or not.
func (p *Process) Running() bool { return p.current().alive() }

// PID is the id of the latest run.
func (p *Process) PID() int { return p.current().process.Pid }

// Crashed returns an error if the latest run ended without Stop or Kill.
func (p *Process) Crashed() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == nil || p.last.ended || p.last.alive() {
		return nil
	}
	return errors.Join(fmt.Errorf("%s exited by itself\n%s", p.Command, p.Tail(60)), p.last.err)
}

// Output is all that every run has printed. If that can't be read, it says so instead.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(output)
}

// Tail is the last lines of Output.
func (p *Process) Tail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

// end signals the living run and returns it, or nil if there is none.
func (p *Process) end(signal syscall.Signal) *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.last.alive() {
		return nil
	}
	p.last.ended = true
	p.last.signal(signal)
	return p.last
}

func (r *run) alive() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

func (r *run) signal(signal syscall.Signal) {
	if r.alive() {
		_ = r.process.Signal(signal) // Signalling one's own child fails only if it has just exited.
	}
}
