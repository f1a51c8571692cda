// Package grant names the things that a sandbox keeps from a session until a person grants them.
package grant

import (
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// Thing is one of them, in the one spelling that Parse returns.
type Thing string

// Kind is what sort of thing one is. Its value is how such a thing starts, where that is fixed.
type Kind string

// The kinds.
const (
	Readable Kind = "/"      // a path
	Writable Kind = "write:" // a path
	Port     Kind = ":"      // of the user's loopback
	Variable Kind = "env:"
	Tool     Kind = "tool:"  // one whose effects the sandbox may not contain, such as an MCP server's
	Agent    Kind = "agent:" // another agent or account, which the session's own may then open sessions of
	Host     Kind = "host:"  // the prefix is left out of a name with a dot
	Bundled  Kind = ""       // the name of a Bundle
)

// Of returns the thing of a kind that has the given value.
func Of(kind Kind, value string) Thing {
	if kind == Readable || (kind == Host && strings.Contains(value, ".")) {
		return Thing(value)
	}
	return Thing(string(kind) + value)
}

// Split returns a thing's kind and value.
func (t Thing) Split() (Kind, string) {
	text := string(t)
	for _, kind := range []Kind{Writable, Port, Variable, Tool, Agent, Host} {
		if value, isSo := strings.CutPrefix(text, string(kind)); isSo {
			return kind, value
		}
	}
	switch {
	case filepath.IsAbs(text):
		return Readable, text
	case strings.Contains(text, "."):
		return Host, text
	}
	return Bundled, text
}

// IsLoopback reports whether a host, in lower case, is this machine's loopback.
func IsLoopback(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().IsLoopback() || address.Unmap().IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// IsNear reports whether a host is written as an address of this machine or of a private network.
func IsNear(host string) bool {
	address, err := netip.ParseAddr(host)
	if err != nil {
		return IsLoopback(host)
	}
	address = address.Unmap()
	sharedByCarriers := netip.MustParsePrefix("100.64.0.0/10") // and used by private networks such as Tailscale's
	return !address.IsGlobalUnicast() || address.IsPrivate() || sharedByCarriers.Contains(address)
}

// ToReach returns the thing that a connection to an address takes. The address may lack its scheme.
func ToReach(address string) (thing Thing, ok bool) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return "", false
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	if !IsLoopback(host) {
		return Of(Host, host), true
	}
	if port := parsed.Port(); port != "" {
		return Of(Port, port), true
	}
	port, known := map[string]string{"http": "80", "https": "443", "ssh": "22"}[parsed.Scheme]
	return Of(Port, port), known
}

// Where is what a path that a person wrote is relative to.
type Where struct{ Home, Dir string }

// Parse reads a thing as a person writes it.
func (w Where) Parse(text string) (Thing, error) {
	kind, value := Thing(text).Split()
	var thing Thing
	var ok bool
	switch {
	case isPath(text):
		return Of(Readable, w.path(text)), nil
	case kind == Writable:
		thing, ok = Of(Writable, w.path(value)), isPath(value)
	case kind == Port:
		number, err := strconv.ParseUint(value, 10, 16)
		thing, ok = Of(Port, strconv.FormatUint(number, 10)), err == nil && number > 0
	case kind == Variable, kind == Tool, kind == Agent:
		thing, ok = Thing(text), value != "" && !strings.ContainsAny(value, "= ")
	case kind == Bundled && BundleNamed(text) != nil:
		return Thing(text), nil
	case kind == Host, strings.Contains(text, ":"):
		thing, ok = parseHost(value)
	}
	if ok {
		return thing, nil
	}
	remedy, found := fault.Nearest(text, BundleNames())
	if !found {
		remedy = "give a path that starts with /, ~/ or ./, a host, :PORT, env:NAME, or one of " +
			strings.Join(BundleNames(), ", ")
	}
	return "", fault.Usage.Errorf("%q is nothing that can be granted", text).Try("%s", remedy)
}

func parseHost(text string) (Thing, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return Of(Host, address.String()), !IsLoopback(text)
	}
	hasPath := strings.Contains(text, "/") && !strings.Contains(text, "://") // more likely a file without its ./
	hasNoPort := IsLoopback(text)
	thing, ok := ToReach(text)
	return thing, ok && !hasPath && !hasNoPort
}

func isPath(text string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(text), "/")
	return filepath.IsAbs(text) || strings.HasPrefix(text, "/") || first == "~" || first == "." || first == ".."
}

func (w Where) path(text string) string {
	text = fspath.UnderHome(w.Home, text)
	if !filepath.IsAbs(text) {
		text = filepath.Join(w.Dir, text)
	}
	return fspath.Canonical(text)
}

// Describe says what a session with the thing may do, to follow "it may".
func (t Thing) Describe() string {
	kind, value := t.Split()
	switch kind {
	case Readable:
		return "read " + value
	case Writable:
		return "write to " + value
	case Port:
		return "connect to your port " + value
	case Variable:
		return "read the variable " + value
	case Tool:
		return "use the tool " + value
	case Agent:
		return "open sessions of " + value
	case Host:
		return "connect to " + value
	}
	if bundle := BundleNamed(value); bundle != nil {
		return "use " + bundle.Opens
	}
	return "use " + value
}

// Set is the things that a session has.
type Set []Thing

// Covers reports whether a session with these things has that one too. A folder covers what is in it, and a host
// may be a glob.
func (s Set) Covers(wanted Thing) bool {
	wantedKind, wantedValue := wanted.Split()
	return slices.ContainsFunc(s, func(held Thing) bool {
		kind, value := held.Split()
		switch {
		case kind == Writable && wantedKind == Writable:
			return fspath.IsWithin(value, wantedValue)
		case kind == Host && wantedKind == Host:
			matches, _ := path.Match(value, wantedValue)
			return matches
		}
		return held == wanted
	})
}

// With returns the set with more things, each once.
func (s Set) With(more ...Thing) Set {
	all := slices.Clone(s)
	for _, thing := range more {
		if !slices.Contains(all, thing) {
			all = append(all, thing)
		}
	}
	return all
}

// Without returns the set without some things.
func (s Set) Without(gone ...Thing) Set {
	return slices.DeleteFunc(slices.Clone(s), func(thing Thing) bool { return slices.Contains(gone, thing) })
}

// Values lists those of the things of one kind.
func (s Set) Values(wanted Kind) (values []string) {
	for _, thing := range s {
		if kind, value := thing.Split(); kind == wanted {
			values = append(values, value)
		}
	}
	return values
}
