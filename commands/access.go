package commands

import (
	"slices"

	"meltemi/internal/fault"
	"meltemi/runtime/access"
)

// Access says whether a process that an agent started may call a verb, or give one of its parameters.
// A person always may.
type Access string

// The kinds of access. A parameter names one in its `access` tag.
const (
	Anyone Access = "anyone"
	// OwnProcess is for verbs that read or write files, or run programs, with the rights of the process that runs
	// them. An agent may call one in a meltemi that it started, where its own limits apply, but not over a socket.
	OwnProcess Access = "own-process"
	// WithinReach is for sessions that may do no more than the agent's own. A new one is judged as it opens.
	WithinReach Access = "within-reach"
	// OwnSession is for the agent's own session, and those that it opened.
	OwnSession Access = "own-session"
	// OwnSessionAndProcess is for verbs that need both OwnSession and OwnProcess.
	OwnSessionAndProcess Access = "own-session-and-process"
	Person               Access = "person"
)

var accessKinds = []Access{Anyone, OwnProcess, WithinReach, OwnSession, OwnSessionAndProcess, Person}

// authorize is the one place where a caller's right to a verb is checked.
func (v *Verb) authorize(c *Call, params any) error {
	if !slices.Contains(accessKinds, v.Access) {
		return fault.Bug.Errorf("the verb %s does not say who may call it", v.Name).Try("please report it")
	}
	if c.Principal.IsPerson() {
		return nil
	}
	if c.Principal.Confined {
		if err := c.requireInSandbox(v, params); err != nil {
			return err
		}
	}
	if err := c.require(v.Access, "run `"+v.Name+"`", params); err != nil {
		return err
	}
	for _, p := range v.Params() {
		if p.Access == "" || p.in(params).IsZero() {
			continue
		}
		if err := c.require(p.Access, "run `"+v.Name+" --"+p.Flag()+"`", params); err != nil {
			return err
		}
	}
	return nil
}

// require refuses an agent's process that lacks the access needed for what it is doing.
func (c *Call) require(needed Access, doing string, params any) error {
	switch needed {
	case Anyone:
		return nil
	case OwnProcess:
		if c.Remote {
			return c.Principal.Refuse("have another process %s", doing)
		}
		return nil
	case WithinReach, OwnSession:
		return c.requireSession(needed, doing, params)
	case OwnSessionAndProcess:
		if err := c.require(OwnProcess, doing, params); err != nil {
			return err
		}
		return c.require(OwnSession, doing, params)
	}
	return c.Principal.Refuse("%s", doing)
}

func (c *Call) requireSession(needed Access, doing string, params any) error {
	named, namesSession := params.(interface {
		sessionRef() string
		pinSession(id string)
	})
	if !namesSession {
		if needed == WithinReach {
			return nil
		}
		return c.Principal.Refuse("%s", doing)
	}
	target, err := c.Daemon.Store.Find(c.Root(), named.sessionRef())
	if err != nil {
		return err
	}
	named.pinSession(target.Header.ID) // a name may mean another session a moment later
	rights, err := access.RightsOf(c.Principal, c.Daemon.Store)
	switch {
	case err != nil:
		return err
	case needed == OwnSession:
		return rights.RequireOwn(target.Header, doing)
	}
	return rights.RequireReach(target.Header)
}
