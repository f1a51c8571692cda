// Package store is the data folder: sessions' logs, the claims of those that are live, and what is
// counted across processes. It only reads and writes files, so no stuck process can hold it up.
package store

import (
	"cmp"
	"os"
	"path/filepath"
	goruntime "runtime"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/sessions"
)

// Store is the sessions of every project and process on this machine.
type Store struct{ Paths }

// Paths are the user's two folders.
type Paths struct {
	Config string `json:"config"` // what the user writes
	Data   string `json:"data"`   // what Meltemi keeps: logs, worktrees, accounts, trust records
}

// FindPaths returns the platform's folders, unless MELTEMI_CONFIG_DIR or MELTEMI_DATA_DIR name others.
func FindPaths() (Paths, error) {
	configRoot, _ := os.UserConfigDir()
	var dataRoot string
	switch home, _ := os.UserHomeDir(); goruntime.GOOS {
	case "windows":
		dataRoot = os.Getenv("LocalAppData")
	case "darwin":
		dataRoot = under(configRoot, "meltemi-data")
	default:
		dataRoot = cmp.Or(os.Getenv("XDG_DATA_HOME"), under(home, ".local/share"))
	}
	config := cmp.Or(os.Getenv("MELTEMI_CONFIG_DIR"), under(configRoot, "meltemi"))
	data := cmp.Or(os.Getenv("MELTEMI_DATA_DIR"), under(dataRoot, "meltemi"))
	if config == "" || data == "" {
		return Paths{}, fault.Config.Errorf("there is no home folder to keep files in").
			Try("set HOME, or both MELTEMI_CONFIG_DIR and MELTEMI_DATA_DIR")
	}
	return Paths{Config: fspath.Canonical(config), Data: fspath.Canonical(data)}, nil
}

func under(root, name string) string {
	if root == "" {
		return ""
	}
	return filepath.Join(root, name)
}

// InData returns a path inside the data folder.
func (p Paths) InData(elements ...string) string {
	return filepath.Join(p.Data, filepath.Join(elements...))
}

// Announced returns the cache of what the agent or profile called name last announced.
func (s *Store) Announced(name string) sessions.Announced {
	return sessions.Announced(s.InData("announced", ProjectKey(name)+".json"))
}

// Ledger returns the file that holds the balance of a shared budget.
func (s *Store) Ledger(id string) string { return s.InData("budgets", id) }

// Repositories returns a path in the folder of the git data that a project's sessions have.
func (p Paths) Repositories(key string, elements ...string) string {
	return p.InData("repositories", key, filepath.Join(elements...))
}

// OwnGit is Meltemi's git folder for a session.
func (p Paths) OwnGit(project, id string) string {
	return p.Repositories(ProjectKey(project), "sessions", id)
}

// Pools is where a project's sessions share the user's git objects.
func (p Paths) Pools(project string) string { return p.Repositories(ProjectKey(project), "pools") }

// Sandbox is the folder of all that a session's sandbox keeps.
func (p Paths) Sandbox(id string) string { return p.InData("sandboxes", id) }
