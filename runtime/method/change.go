package method

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/runtime/spec"
)

// The files of a change's folder.
const (
	proposalFile = "/proposal.md"
	tasksFile    = "/tasks.md"
	reviewFile   = "/.review-state.json"
	cycleFile    = "/.cycle-state.json"
	marksFile    = "/.verify.jsonl"
	baseFile     = "/.base.json"
)

// Change is an open change, as it was when it was read.
type Change struct {
	Name   string
	Folder string
	Tasks  []spec.Task
	Items  []Item

	project  *Documents
	library  *spec.Library
	deltas   []*spec.Document
	merged   map[string]string
	findings []spec.Finding
	review   reviewState
	cycle    cycleState
	base     baseState
}

// baseState holds, for each requirement that the change replaces or removes, the digest of the
// living text that it was written against.
type baseState struct {
	Requirements map[string]string `json:"requirements"`
}

// ChangeNames lists the open changes.
func (p *Documents) ChangeNames() ([]string, error) {
	_, names, err := p.entries(p.changeFolder(""))
	return slices.DeleteFunc(names, func(name string) bool { return name == archiveName }), err
}

// Change reads an open change.
func (p *Documents) Change(name string) (*Change, error) {
	library, err := p.Library()
	if err != nil {
		return nil, err
	}
	return p.change(name, library)
}

// change takes only a name that the folder lists, so no name can lead out of it.
func (p *Documents) change(name string, library *spec.Library) (*Change, error) {
	names, err := p.ChangeNames()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, func(known string) bool { return spec.Key(known) == spec.Key(name) }); i >= 0 {
		return p.load(names[i], library)
	}
	archived, _ := p.Archived()
	if i := slices.IndexFunc(archived, func(s Summary) bool { return s.Name == name }); i >= 0 {
		return nil, fault.NotFound.Errorf("%s is archived, in %s", name, archived[i].Folder).
			Try("`changes` lists the open ones")
	}
	return nil, notFound("change", name, names, "`propose` starts one")
}

func (p *Documents) openChanges(library *spec.Library) (all []*Change, err error) {
	names, err := p.ChangeNames()
	for _, name := range names {
		change, err := p.load(name, library)
		if err != nil {
			return nil, err
		}
		all = append(all, change)
	}
	return all, err
}

func (p *Documents) load(name string, library *spec.Library) (*Change, error) {
	c := &Change{Name: name, Folder: p.changeFolder(name), project: p, library: library}
	deltas, strays, err := p.documents(c.Folder+"/specs", spec.ParseDelta)
	if err != nil {
		return nil, err
	}
	tasks, err := p.readOwn(c.Folder + tasksFile)
	if err := cmp.Or(err, p.readJSON(c.Folder+reviewFile, &c.review), p.readJSON(c.Folder+cycleFile, &c.cycle),
		p.readJSON(c.Folder+baseFile, &c.base)); err != nil {
		return nil, err
	}
	c.deltas = deltas
	c.Tasks = spec.ParseTasks(tasks)
	c.merged, c.findings = library.Apply(deltas)
	for _, file := range strays {
		if text, _ := p.read(file); len(spec.ParseDelta("", file, text).Requirements) > 0 {
			c.findings = append(c.findings,
				spec.Found(file, 0, "misplaced-delta", "a delta is only read from specs/CAPABILITY/spec.md"))
		}
	}
	if len(deltas) == 0 {
		c.findings = append(c.findings, c.missingDeltas()...)
	}
	c.list()
	return c, nil
}

// reload reads the change again, after it or the living specs may have been written.
func (c *Change) reload() error {
	fresh, err := c.project.Change(c.Name)
	if err == nil {
		*c = *fresh
	}
	return err
}

// update is a short read-modify-write of the change's files, safe beside other processes.
func (c *Change) update(write func() error) error {
	return c.project.locked(func() error {
		if err := c.reload(); err != nil {
			return err
		}
		return write()
	})
}

// Item is one operation of a change's deltas: a line of the review checklist.
type Item struct {
	Number int `json:"number"`
	spec.Ref
	Operation spec.Operation `json:"operation"`
	From      string         `json:"from,omitzero"`
	File      string         `json:"file"`
	Line      int            `json:"line"`
	State     State          `json:"state"`
	Comment   string         `json:"comment,omitzero"` // one that the agent has not had yet
	Text      string         `json:"text"`
	// Before is the living text that the item replaces or removes, and Dropped its scenarios that are lost.
	Before  string   `json:"before,omitzero"`
	Dropped []string `json:"dropped,omitempty"`
	// Stale says that Before is no longer the text that the item was written against.
	Stale bool `json:"stale,omitzero"`

	scenarios  []spec.Scenario
	livingName string // of Before
	digest     string // of what a decision on it is about
}

func stateKey(capability, requirement string) string {
	return capability + "\x1f" + spec.Key(requirement)
}

func (i *Item) key() string { return stateKey(i.Capability, i.Name) }

func (i *Item) baseKey() string { return stateKey(i.Capability, i.livingName) }

// list makes the change's items, sorted by capability and name.
func (c *Change) list() {
	wording := map[string]string{} // operations on one name share one decision
	for _, delta := range c.deltas {
		living := c.library.Specs[delta.Capability].Index()
		origin := map[string]string{}
		for _, op := range delta.Requirements {
			if op.Operation == spec.Renamed {
				origin[spec.Key(op.Name)] = cmp.Or(origin[spec.Key(op.From)], op.From)
			}
		}
		for _, op := range delta.Requirements {
			item := Item{
				Ref: spec.Ref{Capability: delta.Capability, Name: op.Name}, Operation: op.Operation, From: op.From,
				File: delta.File, Line: op.Line, Text: spec.Plain(op.Text), scenarios: op.Scenarios,
			}
			before := cmp.Or(living[spec.Key(op.Name)], living[spec.Key(origin[spec.Key(op.Name)])])
			if before != nil && (op.Operation == spec.Modified || op.Operation == spec.Removed) {
				item.Before = spec.Plain(before.Text)
				item.livingName = before.Name
				base := c.base.Requirements[item.baseKey()]
				now := spec.Digest(item.Before)
				item.Stale = base != "" && base != now && now != spec.Digest(item.Text)
				if op.Operation == spec.Modified {
					item.Dropped = spec.Dropped(before, &op)
				}
			}
			wording[item.key()] += string(op.Operation) + " " + item.Text
			c.Items = append(c.Items, item)
		}
	}
	slices.SortStableFunc(c.Items, func(a, b Item) int { return cmp.Compare(a.key(), b.key()) })
	for i := range c.Items {
		item := &c.Items[i]
		item.digest = spec.Digest(wording[item.key()])
		item.Number = i + 1
		item.State = c.review.stateOf(item)
		item.Comment = c.review.Comments[item.key()]
	}
}

// staleness reports the items whose requirement was altered after they were written.
func (c *Change) staleness() (findings []spec.Finding) {
	for _, item := range c.Items {
		if item.Stale {
			findings = append(findings, spec.Found(item.File, item.Line, "requirement-changed-meanwhile",
				"%q was altered in the living spec after this was written; bring it up to date, then `review %s %d "+
					"--approve`", item.Name, c.Name, item.Number))
		}
	}
	return findings
}

// pinned returns the base file, with today's living text recorded for items that have no base yet
// and for those that rebase picks. changed is false if the file already says that.
func (c *Change) pinned(rebase func(*Item) bool) (text string, changed bool) {
	base := baseState{map[string]string{}}
	for i := range c.Items {
		if item := &c.Items[i]; item.Before != "" {
			base.Requirements[item.baseKey()] = c.base.Requirements[item.baseKey()]
			if base.Requirements[item.baseKey()] == "" || (rebase != nil && rebase(item)) {
				base.Requirements[item.baseKey()] = spec.Digest(item.Before)
			}
		}
	}
	return jsonText(base), !maps.Equal(base.Requirements, c.base.Requirements)
}

func (c *Change) pin(rebase func(*Item) bool) error {
	if text, changed := c.pinned(rebase); changed {
		return c.project.write(c.Folder+baseFile, text)
	}
	return nil
}

func (c *Change) refs() (refs []spec.Ref) {
	for _, item := range c.Items {
		refs = append(refs, item.Ref)
	}
	return refs
}

// linker returns the function that resolves a task's links: among the change's own requirements,
// or else the living ones. A link that fits none, or several, is unknown.
func (c *Change) linker() func(spec.Task) (refs []spec.Ref, unknown []string) {
	own := spec.NewFinder(c.refs())
	var living *spec.Finder
	return func(task spec.Task) (refs []spec.Ref, unknown []string) {
		for _, link := range task.Links {
			found := own.Find(link)
			if found == nil {
				if living == nil {
					living = spec.NewFinder(c.library.Refs())
				}
				found = living.Find(link)
			}
			if len(found) == 1 {
				refs = append(refs, found[0])
			} else {
				unknown = append(unknown, link)
			}
		}
		return refs, unknown
	}
}

// Summary is a change as `changes` lists it.
type Summary struct {
	Name         string   `json:"name"`
	Folder       string   `json:"folder"`
	Archived     string   `json:"archived,omitzero"` // the date
	Capabilities []string `json:"capabilities"`
	Deltas       int      `json:"deltas"`
	Approved     int      `json:"approved"`
	Rejected     int      `json:"rejected"`
	Tasks        int      `json:"tasks"`
	TasksDone    int      `json:"tasks_done"`
	Findings     int      `json:"findings"`
	// Next is the verb that would move the change on.
	Next string `json:"next,omitzero"`
}

// Changes describes the open changes. Tasks that are done in a worktree count before they land.
func (p *Documents) Changes(ctx context.Context) (all []Summary, err error) {
	library, err := p.Library()
	if err != nil {
		return nil, err
	}
	changes, err := p.openChanges(library)
	for _, change := range changes {
		standing, err := change.standing(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, change.summary(standing))
	}
	return all, err
}

func (c *Change) summary(at standing) Summary {
	s := Summary{
		Name:         c.Name,
		Folder:       c.Folder,
		Capabilities: slices.Sorted(maps.Keys(c.merged)),
		Deltas:       len(c.Items),
		Approved:     c.count(StateApproved),
		Rejected:     c.count(StateRejected),
		Findings:     len(c.findings) + len(c.staleness()),
		Tasks:        len(at.tasks),
		TasksDone:    len(at.tasks) - len(at.pending()),
	}
	switch {
	case s.Findings > 0:
		s.Next = "validate"
	case s.Rejected > 0 || c.cycle.blocks():
		s.Next = "review"
	case s.Tasks == 0:
		s.Next = "plan"
	case s.TasksDone < s.Tasks:
		s.Next = "implement"
	case at.unlanded:
		s.Next = "land"
	default:
		s.Next = "archive"
	}
	return s
}

// Archived lists the archived changes, newest first. They are never validated.
func (p *Documents) Archived() (all []Summary, err error) {
	_, folders, err := p.entries(p.changeFolder(archiveName))
	for _, folder := range slices.Backward(folders) {
		s := Summary{Name: folder, Folder: p.changeFolder(archiveName + "/" + folder)}
		if n := len("2006-01-02"); len(folder) > n && folder[n] == '-' && strings.Count(folder[:n], "-") == 2 {
			s.Archived = folder[:n]
			s.Name = folder[n+1:]
		}
		all = append(all, s)
	}
	return all, err
}
