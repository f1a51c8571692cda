package store

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// Live is what an owner publishes about a live session, in the claim on its name.
type Live struct {
	sessions.Summary
	Log sessions.Log `json:"log"`
	// PendingFrom is a cursor from which the log holds every request that waits.
	PendingFrom int64 `json:"pending_from,omitzero"`
	// Owner and Endpoint are the id and the socket of its process.
	Owner    int    `json:"owner"`
	Endpoint string `json:"endpoint"`
}

func (s *Store) claimPath(root, name string) string {
	return s.InData("live", ProjectKey(root)+"."+strings.ToLower(name)+".json")
}

// Live lists the live sessions of every process, oldest first.
func (s *Store) Live() ([]Live, error) {
	all, err := claim.List[Live](s.InData("live"))
	slices.SortFunc(all, func(a, b Live) int { return a.Created.Compare(b.Created) })
	return all, err
}

// LiveState returns what a session's owner publishes, if it has one.
func (s *Store) LiveState(h *sessions.Header) (Live, bool) {
	live, held := claim.Read[Live](s.claimPath(h.Project, h.Name))
	if held && live.Session == h.ID {
		return live, true
	}
	// An older meltemi that is still running has claimed the name alone, for every project.
	live, held = claim.Read[Live](s.InData("live", strings.ToLower(h.Name)+".json"))
	return live, held && live.Session == h.ID
}

// NameHolder returns the id of the live session that has h's name in its project.
func (s *Store) NameHolder(h *sessions.Header) (id string, held bool) {
	live, held := claim.Read[Live](s.claimPath(h.Project, h.Name))
	return live.Session, held
}

// Ownership is this process's claim on a session and on its name.
type Ownership struct {
	Log sessions.Log

	endpoint string
	claim    *claim.Claim
	released sync.Once
}

// Claim reserves header.Name among the project's live sessions, for the process that listens on endpoint.
func (s *Store) Claim(header *sessions.Header, log sessions.Log, endpoint string) (*Ownership, error) {
	o := &Ownership{Log: log, endpoint: endpoint}
	var err error
	o.claim, err = claim.Take(s.claimPath(header.Project, header.Name), o.describe(header.Summary(sessions.Starting)))
	if errors.Is(err, claim.ErrHeld) {
		return nil, s.nameTaken(header)
	}
	return o, err
}

// nameTaken spells the name as its holder does. Names that differ only in case share a claim, but Find
// takes only the exact one.
func (s *Store) nameTaken(wanted *sessions.Header) error {
	holder, _ := claim.Read[Live](s.claimPath(wanted.Project, wanted.Name))
	name := cmp.Or(holder.Name, wanted.Name) // the holder may have just let go
	problem := "a live session is already called " + name
	if name != wanted.Name {
		problem += ", which differs from " + wanted.Name + " only in case"
	}
	return fault.NameTaken.Errorf("%s", problem).
		Try("choose another name, or prompt that one with `direct %s`, or `close %[1]s`", name)
}

func (o *Ownership) describe(summary sessions.Summary) Live {
	return Live{
		Summary:     summary,
		Log:         o.Log,
		PendingFrom: summary.PendingFrom,
		Owner:       os.Getpid(),
		Endpoint:    o.endpoint,
	}
}

// Publish shows the session's state to other processes, and lets go of one that has ended.
func (o *Ownership) Publish(summary sessions.Summary) {
	if summary.State.Live() {
		_ = o.claim.Publish(o.describe(summary)) // only listings depend on it
	} else {
		o.Release()
	}
}

// Release gives the name up. It may be called more than once.
func (o *Ownership) Release() { o.released.Do(o.claim.Release) }
