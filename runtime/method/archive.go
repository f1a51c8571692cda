package method

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/spec"
	"meltemi/runtime/worktree"
)

// Folded is what an archive does to one living spec.
type Folded struct {
	Capability string `json:"capability"`
	File       string `json:"file"`
	Created    bool   `json:"created,omitzero"`
	Added      int    `json:"added"`
	Modified   int    `json:"modified"`
	Removed    int    `json:"removed"`
	Renamed    int    `json:"renamed"`
	Skipped    int    `json:"skipped,omitzero"` // operations that were already applied
	Before     string `json:"-"`
	After      string `json:"-"`
}

// Archival is the result of `archive`, and with a refusal, its grounds.
type Archival struct {
	Change string   `json:"change"`
	Folder string   `json:"folder,omitzero"` // where the change now is
	Specs  []Folded `json:"specs"`
	// Projected lists the instruction files whose managed block was brought up to date.
	Projected    []string       `json:"projected,omitempty"`
	DryRun       bool           `json:"dry_run,omitzero"`
	Findings     []spec.Finding `json:"findings,omitempty"`
	Verification *Verification  `json:"verification,omitzero"`
	// Ready says that a dry run found no reason to refuse.
	Ready bool `json:"ready,omitzero"`
}

// Archiving is the options of `archive`.
type Archiving struct {
	Checking
	DryRun bool `json:"dry_run,omitzero" help:"make every check and show the merge, but write nothing"`
	Yes    bool `json:"yes,omitzero" short:"y" help:"replace or remove requirements even if their text is not committed"`
}

// Archive folds a finished change into the living specs and moves it to the archive, all or nothing.
func (c *Change) Archive(ctx context.Context, caller *runtime.Caller, options Archiving) (a Archival, err error) {
	a = Archival{Change: c.Name, DryRun: options.DryRun}
	if err := c.admit(ctx, &a, options); err != nil {
		return a, err
	}
	if err := c.requireVerified(ctx, caller, &a, options.Checking); err != nil {
		return a, err
	}
	verified := c.scenarios()
	// The check may have run for minutes, without the lock.
	err = c.update(func() error {
		if err := c.admit(ctx, &a, options); err != nil {
			return err
		}
		if !slices.Equal(verified, c.scenarios()) {
			return fault.UnverifiedChange.Errorf("the scenarios of %s changed while it was being verified", c.Name).
				Try("run `archive %s` again", c.Name)
		}
		return c.fold(&a)
	})
	return a, err
}

// admit refuses a change that is invalid, rejected or overtaken, or that would destroy uncommitted text.
func (c *Change) admit(ctx context.Context, a *Archival, options Archiving) error {
	stale := c.staleness()
	rejected := slices.IndexFunc(c.Items, func(item Item) bool { return item.State == StateRejected })
	a.Findings = slices.Concat(c.findings, stale)
	switch {
	case len(c.findings) > 0:
		return fault.InvalidChange.Errorf("%s is not valid", c.Name).
			Try("fix what `validate %s` finds, by hand or with `plan %[1]s`", c.Name).After(*a)
	case stale != nil:
		return fault.StaleChange.
			Errorf("%s would undo what was altered in the living specs after it was written", c.Name).
			Try("`review %s` shows each one against today's text", c.Name).After(*a)
	case rejected >= 0:
		return fault.RejectedChange.Errorf("%q was rejected in review", c.Items[rejected].Name).
			Try("take it out of the change, or `review %s %d --approve`", c.Name, rejected+1)
	case c.cycle.blocks():
		return fault.RejectedChange.
			Errorf("%s says that the change was aborted or awaits approval", c.Folder+cycleFile).
			Try("approve every item with `review %s`", c.Name)
	case options.Yes:
		return nil
	}
	return c.requireCommitted(ctx)
}

// requireCommitted refuses to replace or remove living text of which git has no copy.
func (c *Change) requireCommitted(ctx context.Context) error {
	committed := map[string]map[string]*spec.Requirement{}
	for _, item := range c.Items {
		if item.Before == "" || !worktree.IsRepo(c.project.Root) {
			continue
		}
		file := c.project.specFile(item.Capability)
		if committed[file] == nil {
			text, err := c.project.committed(ctx, file)
			if err != nil {
				return err
			}
			committed[file] = spec.ParseLiving(item.Capability, file, text).Index()
		}
		kept := committed[file][spec.Key(item.livingName)]
		if kept == nil || spec.Digest(kept.Text) != spec.Digest(item.Before) {
			return fault.UncommittedSpec.Errorf("the text of %q in %s is not committed, and archiving would replace it",
				item.livingName, file).
				Try("commit that file first, or add --yes")
		}
	}
	return nil
}

func (c *Change) requireVerified(ctx context.Context, caller *runtime.Caller, a *Archival, checking Checking) error {
	at, err := c.standing(ctx)
	if err != nil {
		return err
	}
	switch pending := at.pending(); {
	case len(pending) > 0:
		return fault.UnverifiedChange.Errorf("task %s of %s is not done (%d of %d are)",
			pending[0].ID, c.Name, len(at.tasks)-len(pending), len(at.tasks)).
			Try("`implement %s` does the rest; or tick them in %s", c.Name, c.Folder+tasksFile)
	case at.unlanded:
		return fault.UnverifiedChange.Errorf("the work on %s is still in its worktree", c.Name).
			Try("`land %s` brings it here", at.ref)
	}
	v, err := c.evidence(ctx, at)
	a.Verification = &v
	if err == nil && v.Unverified > 0 {
		return fault.UnverifiedChange.Errorf("%s has scenarios with no test and no mark: %d of %d",
			c.Name, v.Unverified, len(v.Scenarios)).
			Try("write `Scenario: NAME` in a test, or `verify %s --mark NAME --note HOW`", c.Name).After(*a)
	}
	if err == nil {
		err = c.checkVerified(ctx, caller, at, &v, checking)
	}
	if err == nil && v.Failed() {
		return fault.UnverifiedChange.Errorf("the check failed: %s", v.CheckCommand).
			Try("fix what it reports, then archive again").After(*a)
	}
	return err
}

// fold writes the merged specs, the other changes' bases and the managed blocks, with the move.
func (c *Change) fold(a *Archival) error {
	p := c.project
	var edits []edit
	for _, delta := range c.deltas {
		folded := c.describe(delta)
		e, err := p.prepare(folded.File, folded.After)
		if err != nil {
			return err
		}
		a.Specs = append(a.Specs, folded)
		edits = append(edits, e)
	}
	a.Ready = a.DryRun
	if a.Ready {
		return nil
	}
	others, err := p.openChanges(c.library)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other *Change) bool { return other.Name == c.Name })
	bases, err := c.baseEdits(others)
	if err != nil {
		return err
	}
	blocks, err := p.refreshEdits(others)
	if err != nil {
		return err
	}
	folder := p.archiveFolder(c.Name)
	for _, file := range []string{c.Folder, folder} {
		if _, err := p.resolve(file); err != nil {
			return err
		}
	}
	if err := p.transact(p.abs(c.Folder), p.abs(folder), slices.Concat(edits, bases, blocks)); err != nil {
		return err
	}
	a.Folder = folder
	for _, e := range blocks {
		a.Projected = append(a.Projected, e.file)
	}
	return nil
}

func (c *Change) describe(delta *spec.Document) Folded {
	f := Folded{
		Capability: delta.Capability,
		File:       c.project.specFile(delta.Capability),
		After:      c.merged[delta.Capability],
		Created:    true,
	}
	if living := c.library.Specs[delta.Capability]; living != nil {
		f.Before = living.Text
		f.Created = false
	}
	counts := map[spec.Operation]*int{
		spec.Added:    &f.Added,
		spec.Modified: &f.Modified,
		spec.Removed:  &f.Removed,
		spec.Renamed:  &f.Renamed,
	}
	reflected := c.library.Reflects(delta.Capability)
	for _, op := range delta.Requirements {
		if reflected(&op) {
			f.Skipped++
		} else {
			*counts[op.Operation]++
		}
	}
	return f
}

// baseEdits records, in each other change that touches the same capabilities, the text that it was
// written against. That is how one written by hand learns that it has been overtaken.
func (c *Change) baseEdits(others []*Change) (edits []edit, err error) {
	for _, other := range others {
		shares := slices.ContainsFunc(slices.Collect(maps.Keys(other.merged)), func(capability string) bool {
			return c.merged[capability] != ""
		})
		if text, changed := other.pinned(nil); shares && changed {
			e, err := c.project.prepare(other.Folder+baseFile, text)
			if err != nil {
				return nil, err
			}
			edits = append(edits, e)
		}
	}
	return edits, nil
}

// archiveFolder is a name that no earlier archive has, so that none is replaced.
func (p *Documents) archiveFolder(name string) string {
	stem := p.changeFolder(archiveName + "/" + time.Now().Format(time.DateOnly) + "-" + name)
	for n, folder := 2, stem; ; n, folder = n+1, fmt.Sprintf("%s-%d", stem, n) {
		if _, err := os.Lstat(p.abs(folder)); err != nil {
			return folder
		}
	}
}
