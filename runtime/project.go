package runtime

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"meltemi/fleet"
	"meltemi/internal/userfile"
)

// Root returns the root of the project that dir is in: its git tree, or else the nearest folder
// with a .meltemi, or else dir. It runs no git.
func (d *Daemon) Root(dir string) string {
	for _, marker := range []string{".git", ".meltemi"} {
		for at := dir; ; at = filepath.Dir(at) {
			if _, err := os.Lstat(filepath.Join(at, marker)); err == nil {
				return at
			}
			if at == filepath.Dir(at) {
				break
			}
		}
	}
	return dir
}

// Project is the configuration in force in one project.
type Project struct {
	Root    string
	Config  Config
	Fleet   *fleet.Fleet
	Trusted bool
	// Untrusted lists the files, relative to Root, that wait for `trust`.
	Untrusted []string
}

// Project reads the configuration for dir afresh. An untrusted project's own is left out.
func (d *Daemon) Project(dir string) (*Project, error) {
	p := &Project{Root: d.Root(dir)}
	path := filepath.Join(d.Paths.Config, "config.toml")
	text, err := userfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if p.Config, err = parseConfig(path, text); err != nil {
		return nil, err
	}
	p.Config = Config{}.overlay(p.Config)
	p.Fleet, err = fleet.New(p.Config.Fleet, p.Config.Agent, d.Paths.Config, d.Paths.Data)
	return p, err
}

// projectForSession is Project for a session that is about to start, which an untrusted project may refuse.
func (d *Daemon) projectForSession(dir string, _ bool) (*Project, error) { return d.Project(dir) }
