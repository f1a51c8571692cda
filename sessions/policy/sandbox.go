package policy

import (
	"path/filepath"
	"strings"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/sessions/dialect"
	"meltemi/sessions/grant"
)

// Sandbox is what the policy needs to know of a session's sandbox. Paths are as the session sees them.
type Sandbox interface {
	// Locate returns where this process finds what is at a path.
	Locate(path string) string
	// NeedFor returns what must be granted before a path can be read, or really written. It may be nothing.
	// A path that ends in a slash is to be a folder.
	NeedFor(path string, writing bool) grant.Thing
	// NeedsOfRemote returns what git needs in order to reach a remote, given by name or by address. With no
	// name it is the usual one.
	NeedsOfRemote(remote string, pushing bool) grant.Set
	// Lacks reports whether granting a thing would give the session anything that it does not have.
	Lacks(thing grant.Thing) bool
	// WayOut says how a session with a thing could leave the sandbox, or nothing if it could not.
	WayOut(thing grant.Thing) string
}

// The sources of the verdicts that a sandbox gives.
const (
	SourceSandbox = "the sandbox"
	SourceOutward = "acts elsewhere"
)

// ConnectTool is the tool of a connection that a command makes out of its sandbox.
const ConnectTool = "connect"

// Connection returns the call by which the policy is asked about one. The address is HOST:PORT.
func Connection(address string) dialect.ToolCall {
	call := dialect.Imagine(Fetch, "tcp://"+address)
	call.Name = ConnectTool
	return call
}

// Locate returns where this process finds what the session sees at path.
func (s *Subject) Locate(path string) string {
	if s.Sandbox == nil {
		return path
	}
	return s.Sandbox.Locate(path)
}

// Stores returns a path of the session's tree as it is on the disk, where a hook can open it. Any other stays as it is.
func (s *Subject) Stores(path string) string {
	if s.Stored == "" {
		return path
	}
	return fspath.Rebase(path, s.Tree, s.Stored)
}

// locateFolder is Locate for a path that may hold links and "..", which mean what they do to the session.
func (s *Subject) locateFolder(path string) string {
	if s.Sandbox == nil {
		return path
	}
	return s.Locate(s.resolve(path, false).path)
}

// trustsSandbox reports whether whatever the sandbox contains is allowed.
func (s *Subject) trustsSandbox() bool {
	return s.Sandbox != nil && !autonomy.Sandboxed.Exceeds(s.Autonomy)
}

// contains reports whether an opaque action can be left to the sandbox. It cannot if the rules have not seen it.
func (s *Subject) contains(a *Action) bool { return s.trustsSandbox() && !a.unread }

// configuresOwnGit recognises `git config`, whose settings in a sandbox no git outside it reads.
func (s *Subject) configuresOwnGit(a *Action) bool {
	isGit := a.cmd != nil && programName(a.cmd.words[0]) == "git"
	return s.trustsSandbox() && isGit && a.Path == filepath.Join(s.Tree, ".git", "config")
}

// containedFallback is fallback for a session that trusts its sandbox. judgeEdge then adds what reaches outside.
func (s *Subject) containedFallback(a *Action, said Opinion) Opinion {
	if a.Kind == Execute && a.cmd != nil && a.cmd.elevated {
		return Opinion{Deny, SourceSandbox, "nothing in a sandbox can run as another user"}
	}
	said.Verdict = Allow
	return said
}

// judgeEdge makes an action ask if it reaches outside the sandbox, and notes what a yes must grant.
func (s *Subject) judgeEdge(a *Action) {
	if s.Sandbox == nil || a.Verdict == Deny {
		return
	}
	switch {
	case a.Kind == Execute:
		s.judgeReach(a)
	case a.Kind == Fetch && a.role == direct:
		s.judgeHost(a)
	case a.Kind == Other && !a.Reads():
		s.judgeTool(a, a.Tool)
	case a.Path != "" && a.role != guess:
		writes := a.Kind == Edit && a.role <= operand
		path := a.Path
		if a.cmd != nil && programName(a.cmd.words[0]) == "mkdir" {
			path += separator
		}
		s.require(a, s.Sandbox.NeedFor(path, writes))
	}
}

// require makes an action ask for the things that the session lacks, whatever allows it.
func (s *Subject) require(a *Action, things ...grant.Thing) {
	for _, thing := range things {
		if thing != "" && !s.grantsAssumed && s.Sandbox.Lacks(thing) {
			a.Needs = a.Needs.With(thing)
			a.hear(Opinion{Ask, SourceSandbox, "it reaches outside the sandbox"})
		}
	}
}

// judgeReach judges a command that publishes, or that needs a login of the user's.
func (s *Subject) judgeReach(a *Action) {
	if a.cmd == nil {
		return
	}
	reach := reachOf(a.cmd)
	nobodySpoke := a.byDefault || a.Verdict == ""
	if reach.acts && nobodySpoke && s.Autonomy == autonomy.Sandboxed {
		a.Opinion = Opinion{Ask, SourceOutward, "it publishes, or acts on something outside the sandbox"}
	}
	s.require(a, reach.needs(s.Sandbox)...)
	if reach.acts || len(a.Needs) > 0 {
		a.reaches = reach.program
	}
	if a.Verdict != Ask {
		return
	}
	for _, address := range a.cmd.addresses { // so that one yes is enough
		isWeb := strings.HasPrefix(address, "http") // in another scheme, such as s3://, the name may be no host's
		if thing, named := grant.ToReach(address); named && isWeb && s.Sandbox.Lacks(thing) {
			a.Needs = a.Needs.With(thing)
		}
	}
}

// judgeHost judges a connection, or a tool's fetch, on which no rule or hook has spoken.
func (s *Subject) judgeHost(a *Action) {
	if a.URL == "" { // a search
		s.judgeTool(a, a.Tool)
		return
	}
	thing, named := grant.ToReach(a.URL)
	switch {
	case !a.byDefault || !named:
	case !s.Sandbox.Lacks(thing):
		a.Opinion = Opinion{Verdict: Allow, Source: SourceSandbox}
	case s.Autonomy != autonomy.Autonomous || grant.IsNear(a.Host):
		a.Opinion = Opinion{Ask, SourceSandbox, "it reaches outside the sandbox"}
		a.Needs = grant.Set{thing}
	}
}

// judgeTool has a tool that the policy does not know ask once. Its server may hold tokens, and connects freely.
func (s *Subject) judgeTool(a *Action, tool string) {
	if !a.byDefault || s.Autonomy != autonomy.Sandboxed {
		return
	}
	thing := grant.Of(grant.Tool, tool)
	if s.Sandbox.Lacks(thing) {
		a.Opinion = Opinion{Ask, SourceSandbox, "this tool may act outside the sandbox"}
		if tool != "" {
			a.Needs = grant.Set{thing}
		}
	}
}

// connectsNearby reports whether the action is a connection to this machine or its network, which only a rule
// that names hosts allows.
func (a *Action) connectsNearby() bool { return a.Tool == ConnectTool && grant.IsNear(a.Host) }

// Needs lists what must be granted for the request to work.
func (r *Ruling) Needs() (needs grant.Set) {
	for i := range r.Actions {
		needs = needs.With(r.Actions[i].Needs...)
	}
	return needs
}

// Reaching lists the programs whose purpose is to connect elsewhere. Allowing the request allows them to.
func (r *Ruling) Reaching() (programs []string) {
	for i := range r.Actions {
		if program := r.Actions[i].reaches; program != "" {
			programs = append(programs, program)
		}
	}
	return programs
}
