package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// These methods make a Sandbox a policy.Sandbox. They need no run, so they also serve for an ended session.

// Locate implements policy.Sandbox.
func (s *Sandbox) Locate(path string) string {
	if isWithin(s.Project, path) {
		return s.Tree + path[len(s.Project):]
	}
	var own string
	switch {
	case s.home != "" && isWithin(s.home, path):
		own = s.private(s.home) + path[len(s.home):]
		if info, err := os.Lstat(own); err != nil || info.IsDir() { // the user's folder shows through that
			return path
		}
	case isWithin("/tmp", path) && !isWithinAny(s.revealed, path):
		own = s.Temporary() + path[len("/tmp"):]
	}
	if own != "" && fspath.Exists(own) {
		return own
	}
	return path
}

// NeedFor implements policy.Sandbox.
func (s *Sandbox) NeedFor(path string, writes bool) grant.Thing {
	isFolder := strings.HasSuffix(path, "/")
	path = filepath.Clean(path)
	if isWithin(s.Project, path) || s.Vet(grant.Thing(path)) != nil {
		return ""
	}
	m := slices.Concat(s.layout(), s.grantMounts(s.grants())).at(path)
	switch {
	case m.how == temporary && (writes || s.Locate(path) != path || isDevice(path)):
		return ""
	case m.how == shared && !s.isPinned(path), m.how == replaced, m.how == copyOnWrite && s.isCache(path):
		return ""
	case writes:
		return writing(s.writableFor(path, isFolder))
	case (m.how == hidden || m.how == temporary) && fspath.Exists(path):
		return s.readableFor(path)
	}
	return ""
}

// NeedToReplace implements policy.Sandbox.
func (s *Sandbox) NeedToReplace(path string) (thing grant.Thing, possible bool) {
	folder := filepath.Dir(path)
	isContained := s.NeedFor(path, true) == "" && !slices.Contains(s.grants().Values(grant.Writable), path)
	if isContained || !fspath.Exists(folder) {
		return s.NeedFor(path, true), true
	}
	return writing(folder), !s.holdsProtected(folder) && !s.isTooBroad(folder) && !s.isPinned(path)
}

// isDevice recognises those that every sandbox has.
func isDevice(path string) bool {
	name, inDev := strings.CutPrefix(path, "/dev/")
	first, _, _ := strings.Cut(name, "/")
	return inDev && slices.Contains(strings.Fields("null zero full random urandom tty pts ptmx shm fd"), first)
}

func (s *Sandbox) isPinned(path string) bool {
	for _, pin := range s.Agent.Pins {
		if isWithin(pin.Path, path) {
			return !s.grants().Covers(writing(path))
		}
	}
	return false
}

// isCache reports whether nobody would miss a write to a path that is copy-on-write.
func (s *Sandbox) isCache(path string) bool {
	name, _ := filepath.Rel(s.home, path)
	isTheAgents := isWithinAny(s.Agent.Beside, path) || (s.Agent.Context != "" && isWithin(s.Agent.Context, path))
	for _, own := range s.Agent.Beside { // it saves a file under a longer name first, and keeps locks and backups so
		isTheAgents = isTheAgents || strings.HasPrefix(path, own+".")
	}
	if len(s.Agent.Shared) > 0 { // as ~/.cline is, around ~/.cline/data
		around := filepath.Dir(s.Agent.Shared[0])
		isTheAgents = isTheAgents || (!s.isTooBroad(around) && isWithin(around, path))
	}
	return isTheAgents || isWithinAny(caches, name) || isWithinAny(cachesElsewhere(), path)
}

// writableFor returns what to grant so that path can be written: the folder that it is in, since programs replace
// files by renaming others. Where that would give much more, as at the top of the home, it is the entry itself.
func (s *Sandbox) writableFor(path string, isFolder bool) string {
	if info, err := os.Stat(path); (err == nil && info.IsDir()) || s.isPinned(path) {
		return path
	}
	entry := path
	for !fspath.Exists(filepath.Dir(entry)) {
		entry = filepath.Dir(entry)
		isFolder = true
	}
	folder := filepath.Dir(entry)
	if isFolder {
		return entry + "/"
	}
	givesMuchMore := s.isTooBroad(folder) || isWithin(folder, s.Project) || filepath.Dir(folder) == "/"
	if givesMuchMore || slices.Contains(s.revealed, folder) {
		return entry
	}
	return folder
}

func (s *Sandbox) readableFor(path string) grant.Thing {
	for _, bundle := range grant.Bundles {
		for _, listed := range s.pathsOf(bundle.Files) {
			if info, err := os.Stat(listed); listed == path && err == nil && info.Mode()&os.ModeSocket != 0 {
				return grant.Thing(bundle.Name) // so that the person is told what the socket opens
			}
		}
	}
	return grant.Thing(path)
}

// Lacks implements policy.Sandbox.
func (s *Sandbox) Lacks(thing grant.Thing) bool {
	if s.grants().Covers(thing) {
		return false
	}
	switch kind, value := thing.Split(); kind {
	case grant.Bundled:
		bundle := grant.BundleNamed(value)
		return bundle != nil && (len(s.pathsOf(bundle.Files)) > 0 || len(secretsOf(bundle)) > 0)
	case grant.Port:
		return userListensOn(value) && !s.sources().Covers(thing)
	case grant.Host:
		return !s.sources().Covers(thing)
	}
	return true
}

func userListensOn(port string) bool {
	sockets, err := enclosure.ListeningOutside()
	return err != nil || slices.ContainsFunc(sockets, func(socket enclosure.Socket) bool {
		return strconv.Itoa(int(socket.Address.Port())) == port
	})
}

// WayOut says how a session with a thing could leave the sandbox, or nothing if it could not.
func (s *Sandbox) WayOut(thing grant.Thing) string {
	kind, value := thing.Split()
	if bundle := grant.BundleNamed(value); kind == grant.Bundled && bundle != nil {
		return bundle.WayOut
	}
	if kind != grant.Readable && kind != grant.Writable {
		return ""
	}
	if info, err := os.Stat(value); err == nil && info.Mode()&os.ModeSocket != 0 {
		return "the server behind that socket acts outside the sandbox"
	}
	if kind == grant.Writable && s.holdsWhatRuns(filepath.Clean(value)) {
		return "what is written there can later run as you, outside the sandbox"
	}
	return ""
}

// holdsWhatRuns reports whether a path has programs, hooks or settings that the user's own tools obey.
func (s *Sandbox) holdsWhatRuns(path string) bool {
	isInside := func(folder string) bool { return isWithin(path, folder) }
	holdsPrograms := slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), isInside)
	isRepository := fspath.Exists(path, "hooks") || fspath.Exists(path, ".git")
	holdsSettings := policy.IsGuarded(path) || s.isTooBroad(path) || isWithinAny(s.Agent.Shared, path)
	return holdsPrograms || isRepository || holdsSettings
}
