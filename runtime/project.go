package runtime

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// The files that the config folder and a project's folder may each hold.
const (
	projectFolder   = ".meltemi"
	configFile      = "config.toml"
	permissionsFile = "permissions.toml"
	initFile        = "init.lua"
)

// Root returns the root of the project that dir is in: its git tree, or else the nearest folder
// with a .meltemi, or else dir. In a session's worktree it is the main tree. It runs no git.
func (d *Daemon) Root(dir string) string {
	rest, inWorktree := strings.CutPrefix(dir, d.Paths.InData("worktrees")+string(filepath.Separator))
	if key, _, _ := strings.Cut(rest, string(filepath.Separator)); inWorktree {
		// The logs are asked first, since an agent can rewrite its worktree's .git.
		logs, _ := names(d.Paths.InData("sessions", key))
		for _, name := range logs {
			if header, err := sessions.Log(d.Paths.InData("sessions", key, name)).Header(); err == nil {
				return header.Project
			}
		}
	}
	for _, isRoot := range []func(string) bool{worktree.IsRepo, hasProjectFolder} {
		for at := dir; ; at = filepath.Dir(at) {
			if isRoot(at) && inWorktree {
				return mainTree(at)
			} else if isRoot(at) {
				return at
			}
			if at == filepath.Dir(at) {
				break
			}
		}
	}
	return dir
}

func hasProjectFolder(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, projectFolder))
	return err == nil
}

// mainTree returns the tree whose repository lists root as a linked worktree, or else root.
func mainTree(root string) string {
	follow := func(from, file, prefix string) string {
		text, _ := userfile.Read(filepath.Join(from, file))
		text = strings.TrimSpace(strings.TrimPrefix(text, prefix))
		if !filepath.IsAbs(text) {
			text = filepath.Join(from, text)
		}
		return Canonical(text)
	}
	if info, err := os.Lstat(filepath.Join(root, ".git")); err != nil || info.IsDir() {
		return root
	}
	own := follow(root, ".git", "gitdir:")
	common := filepath.Dir(filepath.Dir(own))
	if filepath.Base(common) == ".git" && follow(own, "gitdir", "") == filepath.Join(root, ".git") {
		return filepath.Dir(common)
	}
	return root
}

// Project is the configuration in force in one project.
type Project struct {
	Root   string
	Config Config
	Fleet  *fleet.Fleet
	// Trusted says that all its files, the agents' own settings too, are as `trust` recorded them.
	Trusted bool
	// Untrusted lists the files, relative to Root, that wait for `trust`.
	Untrusted []string

	files ownFiles // as they were read, once, for both the hash and the use
	// inForce says that its own files apply whole, and not only their deny and ask rules.
	inForce bool
}

// Project reads the configuration for dir afresh. An untrusted project's own is left out.
func (d *Daemon) Project(dir string) (*Project, error) { return d.project(dir, false) }

func (d *Daemon) project(dir string, noProject bool) (*Project, error) {
	p := &Project{Root: d.Root(dir)}
	path := filepath.Join(d.Paths.Config, configFile)
	text, err := readOptional(path)
	if err != nil {
		return nil, err
	}
	if err := p.overlayConfig(path, text); err != nil {
		return nil, err
	}
	if err := d.checkTrust(p); err != nil {
		return nil, err
	}
	if noProject {
		p.Trusted = false
		p.inForce = false
	}
	if text, found := p.files[configFile]; found && p.inForce {
		if err := p.overlayConfig(p.ownPath(configFile), text); err != nil {
			return nil, err
		}
	}
	p.Fleet, err = fleet.New(p.Config.Fleet, p.Config.Agent, d.Paths.Config, d.Paths.Data)
	if err != nil {
		return nil, err
	}
	p.Fleet.Root = p.Root
	return p, nil
}

func (p *Project) ownPath(name string) string {
	return filepath.Join(p.Root, projectFolder, filepath.FromSlash(name))
}

func (p *Project) overlayConfig(path, text string) error {
	config, err := parseConfig(path, text)
	if err != nil {
		return err
	}
	if level := config.Sessions.Autonomy; level != "" && !slices.Contains(policy.Levels, level) {
		line := strings.Count(text[:max(0, strings.Index(text, level+`"`), strings.Index(text, level+`'`))], "\n") + 1
		return fault.Config.Errorf("%s:%d: autonomy cannot be %q", path, line, level).
			Try("%s", fault.Suggest(level, policy.Levels))
	}
	p.Config = p.Config.overlay(config)
	return nil
}

// readOptional reads a file that people write; a missing one is empty.
func readOptional(path string) (string, error) {
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}

// projectForSession is Project for a session that is about to start, which an untrusted project may refuse.
func (d *Daemon) projectForSession(dir string, noProject bool) (*Project, error) {
	p, err := d.project(dir, noProject)
	if err != nil || noProject || p.inForce {
		return p, err
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Untrusted), func(name string) bool {
		return !strings.HasPrefix(name, projectFolder+"/")
	})
	if len(waiting) == 0 {
		return p, nil
	}
	if _, err := policy.Parse(p.ownPath(permissionsFile), p.files[permissionsFile]); err != nil {
		return nil, err // neither remedy would help
	}
	return nil, NotTrusted.Errorf("this project has untrusted files that could run code or grant rights: %s",
		fault.List(waiting)).
		Try("`meltemi trust` shows them and accepts them;\n--no-project uses only the project's deny and ask rules")
}
