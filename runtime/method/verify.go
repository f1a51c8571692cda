package method

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
	"meltemi/runtime/spec"
	"meltemi/runtime/work"
)

// How a scenario is verified.
const (
	Linked      = "linked"
	Manual      = "manual"
	NotVerified = "unverified"
)

// Evidence is what stands behind one scenario.
type Evidence struct {
	Scenario string `json:"scenario"`
	spec.Ref
	Status string `json:"status"`
	Test   string `json:"test,omitzero"` // file:line
	Note   string `json:"note,omitzero"`

	digest string // of the steps of the change's scenarios that have this name
}

// Verification is the result of `verify`.
type Verification struct {
	Change string `json:"change"`
	Dir    string `json:"dir"`
	// Worktree says that Dir is the change's worktree, because its work has not landed.
	Worktree   bool           `json:"worktree"`
	Session    string         `json:"session,omitzero"` // names that worktree to `land`
	Pending    int            `json:"tasks_pending"`
	Verified   bool           `json:"verified"`
	Scenarios  []Evidence     `json:"scenarios"`
	Unverified int            `json:"unverified"`
	Findings   []spec.Finding `json:"findings"`
	work.Checked
	// Marked says that the call only recorded marks, and ran no check.
	Marked bool `json:"marked,omitzero"`
}

// ExitStatus is 1 unless the change is verified, or the call only recorded marks.
func (v Verification) ExitStatus() int { return failedUnless(v.Verified || v.Marked) }

type mark struct {
	Scenario string `json:"scenario"`
	Note     string `json:"note"`
	// Digest says what wording was checked. Other tools leave it out, and such a mark fits any.
	Digest string `json:"digest,omitzero"`
}

func (c *Change) marks() (all []mark, err error) {
	text, err := c.project.read(c.Folder + marksFile)
	for i, line := range strings.Split(spec.Plain(text), "\n") {
		var m mark
		if strings.TrimSpace(line) == "" {
			continue
		}
		if err := jsonx.Unmarshal([]byte(line), &m); err != nil {
			return nil, fault.Failed.Errorf("%s:%d cannot be read: %w", c.Folder+marksFile, i+1, err).
				Try("repair that line, or delete it")
		}
		all = append(all, m)
	}
	return all, err
}

// scenarios lists those of the requirements that the change adds or modifies.
func (c *Change) scenarios() (all []Evidence) {
	steps := map[string]string{}
	for _, item := range c.Items {
		if item.Operation == spec.Added || item.Operation == spec.Modified {
			for _, scenario := range item.scenarios {
				all = append(all, Evidence{Scenario: scenario.Name, Ref: item.Ref, Status: NotVerified})
				for _, step := range scenario.Steps {
					steps[scenarioKey(scenario.Name)] += step.Marker + " " + step.Text + "\n"
				}
			}
		}
	}
	for i := range all {
		all[i].digest = spec.Digest(steps[scenarioKey(all[i].Scenario)])
	}
	return all
}

// Mark records that a person checked some scenarios, and how, and withdraws the marks of others.
func (c *Change) Mark(checked []string, note string, withdrawn []string) error {
	return c.update(func() error {
		marks, err := c.marks()
		if err != nil {
			return err
		}
		var known []string
		scenarios := c.scenarios()
		for _, e := range scenarios {
			known = append(known, e.Scenario)
		}
		for n, name := range slices.Concat(checked, withdrawn) {
			i := slices.IndexFunc(known, func(s string) bool { return scenarioKey(s) == scenarioKey(name) })
			if i < 0 {
				return notFound("scenario", name, known, "this change adds and modifies none")
			}
			marks = slices.DeleteFunc(marks, func(m mark) bool { return scenarioKey(m.Scenario) == scenarioKey(name) })
			if n < len(checked) {
				marks = append(marks, mark{known[i], note, scenarios[i].digest})
			}
		}
		var text strings.Builder
		for _, m := range marks {
			line, _ := jsonx.Marshal(m)
			text.Write(append(line, '\n'))
		}
		return c.project.write(c.Folder+marksFile, text.String())
	})
}

// Verify links the change's scenarios to tests and marks, and runs the check: in the change's
// worktree until that has landed, and then in the project.
func (c *Change) Verify(ctx context.Context, caller *runtime.Caller, checking Checking) (Verification, error) {
	at, err := c.standing(ctx)
	if err != nil {
		return Verification{}, err
	}
	v, err := c.evidence(ctx, at)
	if err == nil {
		err = c.checkVerified(ctx, caller, at, &v, checking)
	}
	return v, err
}

func (c *Change) evidence(ctx context.Context, at standing) (Verification, error) {
	v := Verification{
		Change:    c.Name,
		Dir:       at.tree.Root,
		Worktree:  at.unlanded,
		Scenarios: c.scenarios(),
		Findings:  c.findings,
		Pending:   len(at.pending()),
	}
	if at.unlanded {
		v.Session = at.ref
		// Dir restores the session's folder if that has been deleted.
		if _, err := c.project.daemon.Files.Dir(ctx, at.header); err != nil {
			return v, err
		}
	}
	marks, err := c.marks()
	files, unlisted := at.tree.files(ctx)
	if err := cmp.Or(err, unlisted); err != nil {
		return v, err
	}
	links := at.tree.testLinks(files)
	notes := map[string]*mark{}
	for i := range marks {
		notes[scenarioKey(marks[i].Scenario)] = &marks[i]
	}
	for i := range v.Scenarios {
		e := &v.Scenarios[i]
		marked := notes[scenarioKey(e.Scenario)]
		e.Test = links[scenarioKey(e.Scenario)]
		switch {
		case marked != nil && cmp.Or(marked.Digest, e.digest) == e.digest:
			e.Status = Manual
			e.Note = marked.Note
		case e.Test != "":
			e.Status = Linked
		default:
			if marked != nil {
				e.Note = "reworded since it was marked"
			}
			v.Unverified++
		}
	}
	return v, nil
}

func (c *Change) checkVerified(
	ctx context.Context, caller *runtime.Caller, at standing, v *Verification, checking Checking,
) error {
	command, err := c.project.checkCommand(checking, false)
	if err == nil {
		v.Checked, err = c.check(ctx, caller, at.holder(), command)
	}
	v.Verified = err == nil && v.Unverified == 0 && len(v.Findings) == 0 && !v.Failed()
	return err
}
