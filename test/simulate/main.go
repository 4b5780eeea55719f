// Command simulate plants bugs in the core, the decision and the budget, one at a time, and fails unless the simulator finds each. It changes no file.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const core = "internal/core"

type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{"a run that is out of date counts", "run.go", "if p.goalNumber != e.Job.GoalNumber ||", "if e.Err == nil && p.goalNumber != e.Job.GoalNumber && p.goal.member {\np.showSuccess(Result{})\n}\nif p.goalNumber != e.Job.GoalNumber ||"},
	{"a lost message is not published again", "sweep.go", "p.request(Demand{Background, queue.TriggerSweep})", ""},
	{"a run that is superseded has no successor", "drift.go", "\tcase !p.isQueued():\n\t\tp.request(demand)\n", "\tcase !p.isBusy():\n\t\tp.request(demand)\n"},
	{"a halted rollout goes on", "waves.go", "status.NewFailures > spec.MaxFailures;", "false;"},
	{"a subscriber gets work before its record is stored", "external.go", "return PublishStep{StoreRecord: &tenant}", ""},
	{"dependencies of different revisions wait for each other", "goal.go", `lack != "" && !p.closesCycle(name)`, `lack != ""`},
	{"patches that never settle run at full speed", "loop.go", "l.pausedUntil = c.now.Add(loopPause)", ""},
	{"the guard's count is stored after the removal", "guard.go", "object.Status.RecentRemovals = c.guard.Recent()", ""},
	{"a part on an old lookup is not listed", "change.go", "names.Add(p.namespace.name); p.goal", "p.goal"},
	{"a change that alters nothing leads to a run", "inputs.go", "case p.differs(found.Rendering):", "case true:"},
	{"an exception never lapses", "expiry.go", "p.suspect(&Change{Trigger: queue.TriggerTime})", ""},
	{"a new leader does not look when an exception lapses", "inputs.go", "\tp.reading = false\n", "\tp.reading = false\n\tif e.Job.Compare {\ne.Next = time.Time{}\n}\n"},
	{"a paused part that has missed a change is not listed", "inputs.go", "c, missed := p.component, p.differs(r)", "c, missed := p.component, false"},
	{"a match that fails removes the part", "../nsmeta/audience.go", " || match.Err != nil", ""},
	{"a retry is lost while there is no leader", "state.go", "\t\t\t\tns.retry()\n", ""},
	{"a part with something left over is Active", "run.go", "\tcase left:\n\t\tp.showLeft(e.Result)\n", ""},
	{"a giver does not wait for its heir", "../decide/remove.go", `case c.Heir != "":`, "case false:"},
	{"a removal does not wait for the rest of its commit", "losses.go", "gone || p.origin == fromNamespace", "gone || p.origin != fromData"},
	{"a share that is admitted counts only once it is stored", "../budget/verdict.go", "func(a *account) { a.told = &claim }", "func(*account) { _ = claim }"},
	{"a lowered share is free while it is used", "../budget/account.go", "q.Share.Only(names).larger(a.usedIn(q).Only(names))", "q.Hard.Only(names)"},
	{"only a quota that is there counts", "../budget/ledger.go", "a.claimed().With(a.live())", "a.live()"},
	{"a new leader does not allow for a late write", "../budget/ledger.go", "a.inherited = now.Add(LateWrite)", "_ = now"},
	{"a share that has fallen is never freed", "../budget/ledger.go", "!a.resting(now).equal(a.claim().Shares)", "false"},
	{"a quota that is in use goes with its part", "../decide/remove.go", "budgeted := c.LeavesBudget &&", "budgeted := false &&"},
	{"a change of data is not guarded", "losses.go", "holds := tooMany &&", "holds := !tooMany && tooMany &&"},
}

func main() {
	var errs []error
	for _, b := range bugs {
		finding, err := b.plant()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", b.name, err))
			continue
		}
		fmt.Printf("%s\n    %s\n", b.name, finding)
	}
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (b bug) plant() (finding string, err error) {
	path := filepath.Join(core, b.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if !strings.Contains(string(source), b.right) {
		return "", fmt.Errorf("%s no longer has %q", path, b.right)
	}
	dir, err := os.MkdirTemp("", "planted")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	planted, overlayPath := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: planted}})
	err = errors.Join(err, os.WriteFile(overlayPath, overlay, 0o600), os.WriteFile(planted, []byte(strings.Replace(string(source), b.right, b.wrong, 1)), 0o600))
	if err != nil {
		return "", err
	}
	output, err := exec.CommandContext(context.Background(), "go", "test", "-vet=off", "-overlay", overlayPath, "./"+core, "-run", "TestSimulator", "-seeds", "20000").CombinedOutput()
	if finding = regexp.MustCompile(`seed \d+ breaks a rule.*`).FindString(string(output)); finding == "" {
		return "", errors.Join(fmt.Errorf("the simulator did not find it:\n%s", output), err)
	}
	return finding, nil
}
