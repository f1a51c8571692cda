package sandbox

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/runtime/store"
	"meltemi/sessions/grant"
)

// savedGrants is grants.toml: what `grant --always` has given the sessions of each project.
type savedGrants struct {
	Projects map[string]grant.Set `toml:"projects"`
}

func savedFile(paths store.Paths) string { return filepath.Join(paths.Config, "grants.toml") }

func readSaved(paths store.Paths) (saved savedGrants, err error) {
	saved.Projects = map[string]grant.Set{}
	if err := userfile.LoadTOML(savedFile(paths), &saved); !errors.Is(err, fs.ErrNotExist) {
		return saved, err
	}
	return saved, nil
}

// savedFor reads a project's grants, which a person may have edited.
func savedFor(paths store.Paths, where grant.Where) (things grant.Set, err error) {
	saved, err := readSaved(paths)
	for _, written := range saved.Projects[where.Dir] {
		thing, err := where.Parse(string(written))
		if err != nil {
			return nil, fault.Config.Errorf("%s: %w", savedFile(paths), err).Try("%s", fault.From(err).Remedy)
		}
		if filepath.IsAbs(string(written)) || strings.HasPrefix(string(written), string(grant.Writable)+"/") {
			thing = written // not through any link that has been put there since
		}
		things = things.With(thing)
	}
	return things, err
}

// Save changes what every session of the project has that starts from now on, and this one.
func (s *Sandbox) Save(add, revoke grant.Set) error {
	paths, project := s.Paths, s.Project
	lock, err := claim.Wait(paths.InData("permissions.lock"))
	if err != nil {
		return err
	}
	defer claim.Close(lock) //nolint:errcheck // nothing was written to it
	saved, err := readSaved(paths)
	if err != nil {
		return err
	}
	saved.Projects[project] = saved.Projects[project].With(add...).Without(revoke...)
	if len(saved.Projects[project]) == 0 {
		delete(saved.Projects, project)
	}
	text, err := toml.Marshal(saved)
	if err != nil {
		return err
	}
	const heading = "# Written by `meltemi grant --always`, which keeps no comments.\n"
	if err := userfile.Replace(savedFile(paths), append([]byte(heading), text...), 0o600); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = s.saved.With(add...).Without(revoke...)
	return nil
}
