package store

import (
	"slices"
	"strings"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// Found is a session, live or ended.
type Found struct {
	Header *sessions.Header
	Log    sessions.Log
	Owner  string // the endpoint of the process that owns it; empty if it has ended
}

// shortestPrefix keeps a mistyped name from matching some id by chance.
const shortestPrefix = 4

// Find resolves a name or an id prefix. A name means a session of the project at root: the live one,
// or else the newest. Another project's is reached only by its id.
func (s *Store) Find(root, ref string) (Found, error) {
	if ref == "" {
		return Found{}, fault.Usage.Errorf("no session was named").Try("`sessions` lists them")
	}
	if found, isLive := s.findLive(root, ref); isLive {
		return found, nil
	}
	here, err := s.Logs(root)
	if err != nil {
		return Found{}, err
	}
	for _, stored := range here {
		if stored.Name == ref || stored.ID == ref {
			return s.FindByLog(stored.Log)
		}
	}
	everywhere, err := s.Logs("")
	if err != nil {
		return Found{}, err
	}
	matches := slices.DeleteFunc(everywhere, func(stored Stored) bool {
		return len(ref) < shortestPrefix || !strings.HasPrefix(stored.ID, ref)
	})
	switch len(matches) {
	case 0:
		return Found{}, s.notFound(ref, here)
	case 1:
		return s.FindByLog(matches[0].Log)
	}
	return Found{}, fault.Usage.Errorf("%d sessions have an id that starts with %q", len(matches), ref).
		Try("give more of the id; `sessions --all` lists them")
}

func (s *Store) findLive(root, name string) (Found, bool) {
	if CheckName(name) != nil {
		return Found{}, false
	}
	live, held := claim.Read[Live](s.claimPath(root, name))
	if !held || live.Name != name {
		return Found{}, false
	}
	found, err := s.FindByLog(live.Log) // one that is just opening has no log yet
	return found, err == nil
}

func (s *Store) notFound(ref string, here []Stored) error {
	missing := fault.NotFound.Errorf("there is no session %q in this project", ref)
	live, _ := s.Live()
	for _, other := range live {
		if other.Name == ref {
			return missing.Try("%s has one of that name, which its id reaches: %s", other.Project, other.Session)
		}
	}
	if len(here) == 0 {
		return missing.Try("`session` opens one; `sessions --all` lists those of other projects")
	}
	known := make([]string, min(len(here), 200))
	for i := range known {
		known[i] = here[i].Name
	}
	return missing.Try("%s", fault.Suggest(ref, known))
}

// FindByLog returns the session that has the given log.
func (s *Store) FindByLog(log sessions.Log) (Found, error) {
	header, err := log.Header()
	if err != nil {
		return Found{}, err
	}
	found := Found{Header: header, Log: log}
	if live, held := s.LiveState(header); held {
		found.Owner = live.Endpoint
	}
	return found, nil
}

// Headers returns the header of each session that has one of the ids, by id.
func (s *Store) Headers(ids []string) (map[string]*sessions.Header, error) {
	logs, err := s.Logs("")
	headers := map[string]*sessions.Header{}
	for _, stored := range logs {
		if slices.Contains(ids, stored.ID) {
			header, err := stored.Log.Header()
			if err != nil {
				return nil, err
			}
			headers[stored.ID] = header
		}
	}
	return headers, err
}
