package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
)

// treatment is how a path appears in a sandbox.
type treatment int

const (
	readOnly    treatment = iota // as all is that no mount names
	shared                       // writes reach the source
	temporary                    // a folder of the session's in place of the machine's
	copyOnWrite                  // writes seem to succeed, and stay the session's
	hidden                       // an empty folder or file, or a stand-in
	forbidden                    // hidden, and no grant shows it
	replaced                     // hidden, by something that may be written to
)

// mount is one path of a sandbox.
type mount struct {
	target string
	how    treatment
	source string // what is shown there, if not the user's file of that name
	text   string // of a stand-in
}

func (m mount) hides() bool { return m.how >= hidden }

// layout is the mounts of a sandbox, each after those that it lies in.
type layout []mount

func (l layout) sorted() layout {
	slices.SortStableFunc(l, func(a, b mount) int {
		return cmp.Compare(strings.Count(a.target, "/"), strings.Count(b.target, "/"))
	})
	return l
}

// at returns the mount that decides how a path appears.
func (l layout) at(path string) mount {
	innermost := mount{target: "/"}
	for _, m := range l {
		if isWithin(m.target, path) && len(m.target) >= len(innermost.target) {
			innermost = m
		}
	}
	return innermost
}

// shows reports whether what the user has at a path is seen.
func (l layout) shows(path string) bool {
	around := l.at(path)
	return !around.hides() && around.how != temporary
}

// isWithin is fspath.IsWithin for clean paths of Linux, which a layout compares thousands of.
func isWithin(root, path string) bool {
	rest, starts := strings.CutPrefix(path, root)
	return starts && (rest == "" || rest[0] == '/' || root == "/")
}

func isWithinAny(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return isWithin(root, path) })
}

// temporaryFolders are the machine's, in which other programs keep their sockets and their scratch files.
var temporaryFolders = []string{"/tmp", "/var/tmp", "/run", "/dev"}

// compose lays out all that does not depend on a grant, nor on what is in the tree.
func (s *Sandbox) compose() layout {
	l := layout{
		{target: "/tmp", how: temporary, source: s.Temporary()},
		{target: "/var/tmp", how: temporary, source: s.in("var-tmp")},
		{target: "/run", how: temporary},
		{target: "/dev", how: temporary},
	}
	for _, path := range s.revealed {
		l = append(l, mount{target: path, source: fspath.Canonical(path)})
	}
	l = append(l, s.homeMounts()...)
	l = append(l, mount{target: s.Project, how: shared, source: s.Tree})
	l = append(l, s.dataMounts()...)
	l = append(l, s.loginMounts()...)
	l = s.withSecretsHidden(l.sorted())
	for _, path := range s.Agent.Reads {
		if l.at(path).how == hidden && fspath.Exists(path) {
			l = append(l, mount{target: path})
		}
	}
	return l.sorted()
}

// withSecretsHidden adds a mount for each secret that would otherwise be seen.
func (s *Sandbox) withSecretsHidden(l layout) layout {
	paths := append(s.secretPaths(), s.unreadable(noTree)...)
	for _, path := range services() {
		if l.at(path).how == readOnly { // no socket works through a copy
			paths = append(paths, fspath.Canonical(path))
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if l.shows(path) && !isWithin(s.Project, path) && fspath.Exists(path) {
			l = append(l, mount{target: path, how: hidden, text: standIn(path)})
		}
	}
	return l
}

// unreadable is Policy.Unreadable, without the files that the agent needs in order to run.
func (s *Sandbox) unreadable(start string) []string {
	return slices.DeleteFunc(s.Policy().Unreadable(start), s.isAgents)
}

func (s *Sandbox) isAgents(path string) bool {
	return isWithinAny(s.Agent.Shared, path) || isWithinAny(s.Agent.Beside, path)
}

// noTree is a folder in which Unreadable finds nothing. The tree is searched before each turn.
const noTree = os.DevNull

// isTooBroad reports whether a folder holds the home, or is one that most programs share.
func (s *Sandbox) isTooBroad(path string) bool {
	name, _ := filepath.Rel(s.home, path)
	return isWithin(path, s.home) || slices.Contains([]string{".config", ".cache", ".local", ".local/share"}, name)
}

// toReveal lists what the session needs of the temporary folders: a home or a project that lies there with all
// that is beside it, the folders of PATH, and certificates.
func (s *Sandbox) toReveal() (paths []string) {
	wanted := append([]string{s.home, s.Project}, filepath.SplitList(os.Getenv("PATH"))...)
	for _, variable := range []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GOROOT",
	} {
		wanted = append(wanted, os.Getenv(variable))
	}
	for _, path := range wanted {
		if path = revealedFor(path); path != "" && path != s.Project && !isWithinAny(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// revealedFor returns what must be shown for a path to be seen, or nothing if it is seen anyway.
func revealedFor(path string) string {
	path = filepath.Clean(path)
	for _, folder := range []string{"/tmp/", "/var/tmp/", "/dev/shm/"} {
		if rest, isBelow := strings.CutPrefix(path, folder); isBelow && fspath.Exists(path) {
			first, _, _ := strings.Cut(rest, "/")
			return folder + first
		}
	}
	if strings.HasPrefix(path, "/run/") && fspath.Exists(path) { // not its neighbours, which are the user's services
		return path
	}
	return ""
}

// dataMounts hide Meltemi's data, but for what the session's own git and its agent's launch read.
func (s *Sandbox) dataMounts() (l layout) {
	for _, folder := range append(s.Paths.TreeFolders(), s.Paths.Data) {
		if folder == s.Paths.Data || !isWithin(s.Paths.Data, folder) {
			l = append(l, mount{target: folder, how: forbidden})
		}
	}
	for _, path := range []string{s.Paths.OwnGit(s.Project, s.ID), s.Paths.Pools(s.Project), s.Paths.InData("launch")} {
		if fspath.Exists(path) {
			l = append(l, mount{target: path})
		}
	}
	return l
}

// loginMounts share the agent's login folder, and give the session its own history in there.
func (s *Sandbox) loginMounts() (l layout) {
	agent := &s.Agent
	if agent.Context != "" && !slices.Contains(agent.Shared, agent.Context) && fspath.Exists(agent.Context) {
		l = append(l, mount{target: agent.Context, how: copyOnWrite})
	}
	for _, folder := range agent.Shared {
		l = append(l, mount{target: folder, how: shared})
	}
	for _, folder := range agent.History {
		l = append(l, mount{target: folder, how: shared, source: s.history(folder)})
	}
	for _, file := range agent.Records {
		l = append(l, mount{target: file, how: replaced})
	}
	if agent.Notes != "" {
		l = append(l, mount{target: agent.Notes, how: shared})
	}
	if len(agent.Env) > 0 {
		l = append(l, mount{target: s.records(), how: shared})
	}
	return l
}
