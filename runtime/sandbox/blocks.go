package sandbox

import (
	"context"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
	"meltemi/internal/proxy"
	"meltemi/internal/shellword"
	"meltemi/sessions"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// GrantCommand returns the verb that gives the session some things.
func (s *Sandbox) GrantCommand(things ...grant.Thing) string {
	words := []string{"meltemi", "grant", s.Name}
	for _, thing := range things {
		words = append(words, string(thing))
	}
	return shellword.Join(words)
}

// Explain says what the sandbox has blocked, and how to grant it.
func (s *Sandbox) Explain(blocked grant.Set) string {
	var attempts []string
	for _, thing := range blocked {
		attempts = append(attempts, thing.Describe())
	}
	return "the sandbox blocked an attempt to " + strings.Join(attempts, ", and to ") + "; `" +
		s.GrantCommand(blocked...) + "` allows it"
}

// refusal tells a client why it may not connect. It names a grant only where one would help.
func (s *Sandbox) refusal(address string, ruling *policy.Ruling) error {
	text := "Meltemi's sandbox blocked the connection to " + address
	if needs := ruling.Needs(); len(needs) > 0 {
		return proxy.Refusal(text + "; the user can allow it with: " + s.GrantCommand(needs...))
	}
	for _, action := range ruling.Actions {
		switch action.Verdict {
		case policy.Deny:
			text += ", which the user's rules deny"
		case policy.Ask:
			text += ", for which the user's rules want a yes each time"
		}
		if action.Reason != "" {
			text += ": " + action.Reason
		}
	}
	return proxy.Refusal(text)
}

// The words in which programs report that a path was read-only, or hidden.
var (
	readOnlyWords = []string{"ead-only file system", "EROFS"}
	missingWords  = []string{"o such file", "ENOENT"}
	pathInText    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?:^|[\\s'\"`‘(=])((?:~|\\.\\.)?/[^\\s'\"`’:,;()]+)")
	})
)

// blockedIn finds the signs of a block in a command's output. The system reports none, so this is all there is.
func (r *Run) blockedIn(output string) (blocked grant.Set) {
	const most = 5
	mentions := func(words []string, text string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	if !mentions(readOnlyWords, output) && !mentions(missingWords, output) {
		return nil
	}
	for line := range strings.Lines(output) {
		writes := mentions(readOnlyWords, line)
		if !writes && !mentions(missingWords, line) {
			continue
		}
		found := pathInText().FindAllStringSubmatch(line, most)
		if found == nil {
			continue
		}
		path := r.absolute(found[len(found)-1][1]) // a program's own name comes before the file's
		if writes && strings.Contains(line, "create directory") {
			path += "/"
		}
		if thing := r.NeedFor(path, writes); thing != "" && r.Lacks(thing) && !r.Policy().Denies(path) {
			blocked = blocked.With(thing)
		}
		if len(blocked) == most {
			break
		}
	}
	return blocked
}

func (r *Run) absolute(path string) string {
	path = fspath.UnderHome(r.home, path)
	if !filepath.IsAbs(path) {
		return filepath.Join(r.Command.Dir, path)
	}
	return filepath.Clean(path)
}

// Blocked lists what a command that has ended was kept from: by the proxy, and as far as its output tells.
func (r *Run) Blocked(output string) grant.Set {
	judged, isUnattended := r.network.judge.(*unattended)
	if !isUnattended || r.purpose == ForUser {
		return nil
	}
	blocked := r.blockedIn(output)
	for _, name := range r.withheld {
		if strings.Contains(output, name) {
			blocked = blocked.With(grant.Of(grant.Variable, name))
		}
	}
	judged.mu.Lock()
	defer judged.mu.Unlock()
	return judged.blocked.With(blocked...)
}

// unattended judges the connections of a run that nobody can be asked about.
type unattended struct {
	run *Run

	mu      sync.Mutex
	blocked grant.Set
}

func (*unattended) origin(net.Conn) origin         { return fromCommand }
func (*unattended) isAgents(enclosure.Socket) bool { return false }

func (u *unattended) portsChanged(ports []sessions.Port) {
	if u.run.OnPorts != nil {
		u.run.OnPorts(ports)
	}
}

func (u *unattended) permit(ctx context.Context, from origin, address string) error {
	ruling := u.run.Policy().Decide(ctx, policy.Connection(address))
	needs := ruling.Needs()
	isCovered := from == fromAllowed && ruling.Verdict == policy.Ask && len(needs) > 0
	if ruling.Verdict == policy.Allow || isCovered {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.blocked = u.blocked.With(needs...)
	return u.run.refusal(address, &ruling)
}
