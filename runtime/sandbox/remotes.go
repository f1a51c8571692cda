package sandbox

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/sessions/grant"
)

// NeedsOfRemote implements policy.Sandbox. A name is looked up in the user's checkout, and never in the session's.
func (s *Sandbox) NeedsOfRemote(remote string, pushing bool) grant.Set {
	address := s.addressOf(remote, pushing)
	scheme, rest, hasScheme := strings.Cut(address, "://")
	host, _, hasHost := strings.Cut(address, ":")
	switch {
	case address == "" || strings.Contains(address, "$"):
		return nil
	case scheme == "http" || scheme == "https":
		return s.needsOverHTTP(address, pushing)
	case strings.Contains(scheme, "ssh") && hasScheme, !hasScheme && hasHost && !strings.Contains(host, "/"):
		return grant.Set{"ssh"}
	case scheme == "file":
		address = rest
	case hasScheme:
		return nil
	}
	if !filepath.IsAbs(address) {
		address = filepath.Join(s.Project, address)
	}
	if !fspath.Exists(address) {
		return nil
	}
	return grant.Set{s.NeedFor(fspath.Canonical(address), pushing)}
}

func (s *Sandbox) addressOf(remote string, pushing bool) string {
	remote = cmp.Or(remote, "origin")
	if pushing {
		if address := s.askGit("remote", "get-url", "--push", "--", remote); address != "" {
			return address
		}
	}
	return s.askGit("ls-remote", "--get-url", "--", remote)
}

// needsOverHTTP leaves reading without a login, which is all that a public repository takes.
func (s *Sandbox) needsOverHTTP(address string, pushing bool) grant.Set {
	helpers := s.askGit("config", "--get-urlmatch", "credential.helper", address)
	isUsers := slices.Contains(strings.Fields(s.askGit("remote", "-v")), address)
	if !pushing && (helpers == "" || !isUsers) {
		return nil
	}
	needs := grant.Set{"git"}
	usesGH := strings.Contains(helpers, "auth git-credential")
	if usesGH {
		needs = append(needs, "gh")
	}
	if usesGH || strings.Contains(helpers, "libsecret") || strings.Contains(helpers, "manager") {
		needs = append(needs, "keyring")
	}
	return needs
}

func (s *Sandbox) askGit(args ...string) string {
	said, _ := exec.CommandContext(context.Background(), "git", append([]string{"-C", s.Project}, args...)...).Output()
	return strings.TrimSpace(string(said))
}
