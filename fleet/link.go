package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/BurntSushi/toml"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/userfile"
)

const linksHeading = "# Written by `meltemi link` and `meltemi unlink`. Profiles of your own go in config.toml, and " +
	"win.\n\n"

// links is subscriptions.toml.
type links struct {
	Fleet struct {
		Profile []Profile `toml:"profile"`
	} `toml:"fleet"`
}

// Link is a linked account.
type Link struct {
	Profile  string `json:"profile"`
	Agent    string `json:"agent"`
	Variable string `json:"variable"`
	Dir      string `json:"dir"`
	Login    string `json:"login"` // the command that signs it in
}

func (f *Fleet) linksPath() string { return filepath.Join(f.configDir, "subscriptions.toml") }

func (f *Fleet) readLinks() ([]Profile, error) {
	var file links
	if err := userfile.LoadTOML(f.linksPath(), &file); err != nil {
		return nil, err
	}
	return file.Fleet.Profile, checkTables(f.linksPath(), "fleet.profile", file.Fleet.Profile)
}

// exclusively runs change while no other process changes the fleet's files.
func (f *Fleet) exclusively(change func() error) error {
	lock, err := claim.Wait(filepath.Join(f.dataDir, "fleet.lock"))
	if err != nil {
		return err
	}
	return errors.Join(change(), claim.Close(lock))
}

// editLinks reads the linked profiles afresh, lets edit change them, and replaces the file.
func (f *Fleet) editLinks(edit func() error) error {
	return f.exclusively(func() (err error) {
		f.linked, err = f.readLinks()
		if err != nil {
			return err
		}
		if err := edit(); err != nil {
			return err
		}
		var file links
		file.Fleet.Profile = f.linked
		text := bytes.NewBufferString(linksHeading)
		encoder := toml.NewEncoder(text)
		encoder.Indent = ""
		if err := encoder.Encode(file); err != nil {
			return err
		}
		userfile.Sweep(f.linksPath())
		if err := userfile.Replace(f.linksPath(), text.Bytes(), 0o600); err != nil {
			return fault.Failed.Errorf("%s cannot be written, so nothing was changed: %w", f.linksPath(), err).
				Try("see that the disk has room and that you may write to that folder")
		}
		return nil
	})
}

// Link makes the profile ALIAS-NAME, with an empty login folder of its own. It signs nothing in.
func (f *Fleet) Link(agent, name string) (Link, error) {
	e, err := f.entry(agent)
	if err != nil {
		return Link{}, err
	}
	if e.Context.Variable == "" {
		return Link{}, fault.Refused.Errorf("%s has no known variable that gives it a separate login", e.ID).
			Try("link one of %s; or, if you know such a variable, set it in a [[fleet.profile]]",
				prose.List(f.Linkable()))
	}
	p := Profile{Name: e.Alias + "-" + name, Agent: e.ID}
	for _, part := range []string{name, p.Name} {
		if invalid := checkName(part); invalid != nil {
			return Link{}, fault.Usage.Errorf("%w", invalid).Try("%s", invalid.Remedy)
		}
	}
	var dir string
	err = f.editLinks(func() (err error) {
		if slices.Contains(f.Names(), p.Name) {
			return fault.Refused.Errorf("there is already an agent or profile called %s", p.Name).
				Try("choose another name; `meltemi fleet %s` shows that one", p.Name)
		}
		dir, err = freshFolder(filepath.Join(f.dataDir, "accounts", p.Name))
		if err != nil {
			return err
		}
		p.Env = map[string]string{e.Context.Variable: verbatim(dir)}
		f.linked = append(f.linked, p)
		return nil
	})
	if err != nil {
		_ = os.Remove(dir) // still empty, if it was made
		return Link{}, err
	}
	return f.describeLink(p), nil
}

// freshFolder makes a private folder at path, or beside it if an unlinked account left one there.
func freshFolder(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	for n, dir := 2, path; ; n, dir = n+1, fmt.Sprintf("%s.%d", path, n) {
		if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

func (f *Fleet) describeLink(p Profile) Link {
	e, err := f.entry(p.Agent)
	if err != nil { // its custom agent is gone, and the profile still has the one variable
		for variable := range p.Env {
			e.Context.Variable = variable
		}
	}
	a := Agent{Entry: e, env: p.Env, fleet: f}
	return Link{
		Profile:  p.Name,
		Agent:    p.Agent,
		Variable: e.Context.Variable,
		Dir:      a.ContextDir(),
		Login:    a.LoginCommand(),
	}
}

// Unlink forgets a linked profile. Its folder, with the login in it, stays.
func (f *Fleet) Unlink(name string) (gone Link, err error) {
	err = f.editLinks(func() error {
		if _, written := lastNamed(f.Config.Profile, name); written {
			return fault.Refused.Errorf("%s is a hand-written profile, which unlink leaves alone", name).
				Try("remove its [[fleet.profile]] from config.toml")
		}
		p, ok := lastNamed(f.linked, name)
		if !ok {
			remedy := "none is linked; `meltemi link AGENT NAME` links one"
			if len(f.linked) > 0 {
				remedy = fault.Suggest(name, f.Linked())
			}
			return fault.NotFound.Errorf("there is no linked account called %q", name).Try("%s", remedy)
		}
		gone = f.describeLink(p)
		f.linked = slices.DeleteFunc(f.linked, func(other Profile) bool { return other.Name == name })
		return nil
	})
	return gone, err
}

// Linked names the linked profiles.
func (f *Fleet) Linked() (names []string) {
	for _, p := range f.linked {
		names = append(names, p.Name)
	}
	return names
}

// Linkable names the agents that have a context variable.
func (f *Fleet) Linkable() []string {
	return slices.DeleteFunc(f.Names(), func(name string) bool {
		a, err := f.Lookup(name)
		return err != nil || a.Account != "" || a.Entry.Context.Variable == ""
	})
}
