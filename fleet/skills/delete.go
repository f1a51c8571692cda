package skills

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
)

// Contents is what a copy holds.
type Contents struct {
	Files []string // relative to the copy; links inside it are not followed
	// Token changes when the copy, or any of its files, does.
	Token string
}

// Contents lists the copy's files.
func (c Copy) Contents() (Contents, error) {
	var contents Contents
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", c.Path, c.LinksTo)
	root := resolve(c.Path)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name := filepath.ToSlash(strings.TrimPrefix(path, root+string(filepath.Separator)))
		contents.Files = append(contents.Files, name)
		fmt.Fprintf(sum, "%q %d %d", name, info.Size(), info.ModTime().UnixNano())
		return nil
	})
	contents.Token = hex.EncodeToString(sum.Sum(nil)[:8])
	return contents, err
}

// Deletable returns the one copy of skill that the user may delete. It never chooses among several,
// not even when all but one are protected: the name may have meant a protected one.
func (i Inventory) Deletable(skill Skill) (Copy, error) {
	if len(skill.Copies) > 1 {
		var paths []string
		for _, c := range skill.Copies {
			paths = append(paths, "\n  "+c.Path+" ("+string(c.Scope)+")")
		}
		return Copy{}, fault.Usage.Errorf("%s has %d copies:%s", skill.Name, len(paths), strings.Join(paths, "")).
			Try("give the path of the one to delete")
	}
	c := skill.Copies[0]
	for _, p := range i.allPlugins { // a linked folder may lead into a plugin
		if c.Plugin == "" && p.Path != "" && within(resolve(p.Path), c.Path) {
			c.Plugin = p.ID
		}
	}
	switch {
	case c.Plugin != "":
		return c, fault.Refused.Errorf("%s belongs to the plugin %s, so it is protected", c.Path, c.Plugin).
			Try("remove the whole plugin: meltemi plugins uninstall %s", c.Plugin)
	case c.Protected:
		return c, fault.Refused.Errorf("%s is built into %s, so it is protected", c.Path, prose.List(c.Agents)).
			Try("switch it off in that agent's own settings")
	}
	for _, other := range i.allCopies {
		if other.Path != c.Path && within(c.Path, other.Path) {
			return c, fault.Refused.Errorf("%s also holds the skill %s", c.Path, other.Name).
				Try("move or delete %s first", other.Path)
		}
	}
	return c, nil
}

// LinksInto lists the copies that are links which deleting c would break.
func (i Inventory) LinksInto(c Copy) (paths []string) {
	for _, other := range i.allCopies {
		if other.LinksTo == "" || other.Path == c.Path {
			continue
		}
		next, _ := os.Readlink(other.Path)
		if !filepath.IsAbs(next) {
			next = filepath.Join(filepath.Dir(other.Path), next)
		}
		if within(c.Path, other.LinksTo) || Locate(next) == c.Path {
			paths = append(paths, other.Path)
		}
	}
	return paths
}

// Delete removes the copy: of a link, only the link. SKILL.md goes first, so that an interruption
// leaves no skill that agents load without its files.
func (c Copy) Delete() error {
	info, err := os.Lstat(c.Path)
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeDir { // a symbolic link, or a junction on Windows
		return os.Remove(c.Path)
	}
	if err := os.Remove(filepath.Join(c.Path, skillFile)); err != nil {
		return err
	}
	if err := os.RemoveAll(c.Path); err != nil {
		return fault.Failed.Errorf("%s is no longer a skill, but some of its files remain: %w", c.Name, err).
			Try("remove %s by hand", c.Path)
	}
	return nil
}
