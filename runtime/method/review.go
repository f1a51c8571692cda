package method

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime/spec"
)

// State is the reviewer's decision on an item.
type State string

// The states.
const (
	StatePending   State = "pending"
	StateApproved  State = "approved"
	StateRejected  State = "rejected"
	StateCommented State = "commented"
)

// reviewState is .review-state.json. States is the shared format; other tools ignore the rest.
type reviewState struct {
	States map[string]State `json:"states"`
	// Digests say what wording each decision was about.
	Digests map[string]string `json:"digests,omitempty"`
	// Comments wait for the agent. The one under wholeChange is on no item.
	Comments map[string]string `json:"comments,omitempty"`
}

const wholeChange = ""

// stateOf reopens an item that was reworded, or overtaken, after its decision. A rejection stands
// until a person lifts it, so that no rewording gets past `archive` unseen.
func (r *reviewState) stateOf(item *Item) State {
	state := r.States[item.key()]
	digest := r.Digests[item.key()]
	switch {
	case state == StateRejected:
		return state
	case digest != "" && digest != item.digest:
	case state == StateCommented, state == StateApproved && !item.Stale:
		return state
	}
	return StatePending
}

// cycleState is .cycle-state.json, which the gated cycle of other tools leaves in a change.
type cycleState struct {
	GatePending bool `json:"gatePending"`
	Aborted     bool `json:"aborted"`
}

func (s cycleState) blocks() bool { return s.GatePending || s.Aborted }

func (c *Change) count(state State) (n int) {
	for _, item := range c.Items {
		if item.State == state {
			n++
		}
	}
	return n
}

// Review is the result of `review`.
type Review struct {
	Change   string         `json:"change"`
	Items    []Item         `json:"items"`
	Pending  int            `json:"pending"`
	Approved int            `json:"approved"`
	Rejected int            `json:"rejected"`
	Unsent   int            `json:"unsent"` // comments that wait for the agent
	Findings []spec.Finding `json:"findings"`
	// Redraft is the agent's work on the comments, if they were sent.
	Redraft *Draft `json:"redraft,omitzero"`
}

// ExitStatus is that of the redraft, if there was one.
func (r Review) ExitStatus() int {
	if r.Redraft == nil {
		return 0
	}
	return r.Redraft.ExitStatus()
}

// Review returns the checklist.
func (c *Change) Review() Review {
	return Review{
		Change: c.Name, Items: c.Items, Findings: c.findings, Unsent: len(c.comments()),
		Pending: c.count(StatePending), Approved: c.count(StateApproved), Rejected: c.count(StateRejected),
	}
}

// Pick returns the items that are named, by number or by a requirement's name, which may be shortened.
func (c *Change) Pick(names []string) (items []Item, err error) {
	finder := spec.NewFinder(c.refs())
	for _, name := range names {
		n, err := strconv.Atoi(name)
		if err == nil && n >= 1 && n <= len(c.Items) {
			items = append(items, c.Items[n-1])
			continue
		}
		found := finder.Find(name)
		switch {
		case len(found) == 0 || err == nil:
			return nil, fault.NotFound.Errorf("%s has no item %q", c.Name, name).
				Try("`review %s --list` shows their numbers", c.Name)
		case len(found) > 1:
			return nil, fault.Usage.Errorf("%q fits %d items of %s", name, len(found), c.Name).
				Try("give its number; `review %s --list` shows them", c.Name)
		}
		for _, item := range c.Items {
			if item.Ref == found[0] {
				items = append(items, item)
			}
		}
	}
	return items, nil
}

// Undecided returns the items that a decision on the whole change covers. It never overturns a
// rejection, nor accepts that a requirement was altered meanwhile.
func (c *Change) Undecided() (items []Item) {
	for _, item := range c.Items {
		if (item.State == StatePending || item.State == StateCommented) && !item.Stale {
			items = append(items, item)
		}
	}
	return items
}

// Decide records a decision on items, as they were worded when they were read, with an optional
// comment for the agent. A comment on no item is on the whole change.
func (c *Change) Decide(items []Item, state State, comment string) error {
	return c.update(func() error {
		next := reviewState{map[string]State{}, map[string]string{}, map[string]string{}}
		maps.Copy(next.States, c.review.States)
		maps.Copy(next.Digests, c.review.Digests)
		maps.Copy(next.Comments, c.review.Comments)
		note := func(key string) {
			if comment != "" && next.Comments[key] != comment {
				next.Comments[key] = strings.TrimSpace(next.Comments[key] + "\n" + comment)
			}
		}
		seen := map[string]string{}
		for _, item := range items {
			key := item.key()
			if state != StateCommented || next.States[key] != StateRejected {
				next.States[key] = state
				next.Digests[key] = item.digest
			}
			if state == StateApproved {
				delete(next.Comments, key)
				seen[key] = cmp.Or(seen[key], item.Before)
			}
			note(key)
		}
		if len(items) == 0 {
			note(wholeChange)
		}
		err := cmp.Or(c.pin(func(item *Item) bool {
			return seen[item.key()] == item.Before
		}), c.project.write(c.Folder+reviewFile, jsonText(next)))
		if err := cmp.Or(err, c.reload()); err != nil || state != StateApproved ||
			c.count(StateApproved) < len(c.Items) {
			return err
		}
		return c.closeGate()
	})
}

// closeGate lets a fully approved change past a gate that another tool left, and keeps the rest of its record.
func (c *Change) closeGate() error {
	var record map[string]jsonx.Raw
	if err := c.project.readJSON(c.Folder+cycleFile, &record); err != nil || !c.cycle.blocks() {
		return err
	}
	record["gatePending"] = jsonx.Raw("false")
	record["aborted"] = jsonx.Raw("false")
	c.cycle = cycleState{}
	return c.project.write(c.Folder+cycleFile, jsonText(record))
}

// comments returns the unsent comments that are still about something, by key.
func (c *Change) comments() map[string]string {
	unsent := map[string]string{wholeChange: c.review.Comments[wholeChange]}
	for _, item := range c.Items {
		unsent[item.key()] = item.Comment
	}
	maps.DeleteFunc(unsent, func(_, comment string) bool { return comment == "" })
	return unsent
}

// forget drops the comments that the agent has answered, unless they were added to meanwhile.
func (c *Change) forget(sent map[string]string) error {
	return c.update(func() error {
		maps.DeleteFunc(c.review.Comments, func(key, comment string) bool { return sent[key] == comment })
		return cmp.Or(c.project.write(c.Folder+reviewFile, jsonText(c.review)), c.reload())
	})
}
