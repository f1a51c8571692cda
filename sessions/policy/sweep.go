package policy

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxSwept is how many entries of a folder are looked at before the action is left to a person.
const maxSwept = 50_000

// thirdParty lists the folders that are not searched: they are large, and full of test keys.
var thirdParty = []string{".git", "node_modules", ".venv", "venv", "site-packages", "vendor", "target", "__pycache__"}

// sweep describes a recursive action, such as grep -r or rm -r, which touches files that it does not name.
type sweep struct {
	from     string // the folder whose entries appear under the action's path
	selected bool   // the program leaves out hidden and ignored files, where secrets live
	follow   bool   // it follows links

	include, exclude, excludeDir []string // globs for base names
	only                         []string // globs for paths below from; if there are any, other files are left out
}

func (w *sweep) skips(relative string, entry fs.DirEntry) bool {
	name := entry.Name()
	matches := func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	}
	switch {
	case w.selected && name[0] == '.':
		return true
	case entry.IsDir():
		return slices.ContainsFunc(w.excludeDir, matches)
	case len(w.only) > 0:
		return !slices.ContainsFunc(w.only, func(glob string) bool {
			return doublestar.MatchUnvalidated(glob, relative)
		})
	case len(w.include) > 0: // with both, their order decides, so only this one is relied on
		return len(w.exclude) == 0 && !slices.ContainsFunc(w.include, matches)
	}
	return slices.ContainsFunc(w.exclude, matches)
}

// judgeContents makes a recursive action as strict as what it would reach. Reading what a rule
// denies only asks, since the program may never open it.
func (p *Policy) judgeContents(a *Action) {
	var rules []*boundRule
	for i := range p.bound {
		if r := &p.bound[i]; r.Effect != Allow && r.reachesInto(a) {
			rules = append(rules, r)
		}
	}
	w := a.sweep
	seen := 0
	if w.selected && !w.follow && len(rules) == 0 {
		return
	}
	raise := func(said Opinion) {
		if said.Verdict.Stricter(a.Verdict) || (said.Verdict == a.Verdict && !a.pinned) {
			a.Opinion = said
			a.pinned = true
		}
	}
	_ = filepath.WalkDir(w.from, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == w.from {
			return nil //nolint:nilerr // the program cannot read it either
		}
		seen++
		if seen > maxSwept {
			raise(Opinion{
				Ask, SourceOpaque,
				fmt.Sprintf("%s has more than %d files to check", p.Subject.Shorten(w.from), maxSwept),
			})
			return fs.SkipAll
		}
		relative := strings.TrimPrefix(name[len(w.from):], separator)
		skipped := w.skips(filepath.ToSlash(relative), entry)
		link := entry.Type()&fs.ModeSymlink != 0
		if !skipped && (a.Kind == Edit || (!entry.IsDir() && (w.follow || !link))) {
			raise(p.judgeEntry(a, rules, filepath.Join(a.Path, relative), link && w.follow))
		}
		switch {
		case a.Verdict == Deny || (a.pinned && (a.Kind == Read || len(rules) == 0)):
			return fs.SkipAll
		case entry.IsDir() && (skipped || slices.Contains(thirdParty, entry.Name())):
			return fs.SkipDir
		}
		return nil
	})
}

func (p *Policy) judgeEntry(a *Action, rules []*boundRule, name string, follow bool) Opinion {
	s := &p.Subject
	at := place{path: name}
	if follow {
		at = s.resolve(name, false)
	}
	entry := fileAction(a.Kind, at)
	entry.role = operand
	entry.cmd = a.cmd
	entry.Tool = a.Tool
	for _, r := range rules {
		entry.hear(r.opinion(s, &entry))
	}
	switch {
	case entry.Verdict != "":
		entry.Reason = strings.TrimSuffix("it reaches "+s.Shorten(name)+": "+entry.Reason, ": ")
		if a.Kind == Read {
			entry.Verdict = Ask
		}
	case follow && !within(s.Tree, at.path):
		return Opinion{Ask, SourceOpaque, "it follows " + s.Shorten(name) + " out of the session's tree"}
	case !a.sweep.selected && !slices.Contains(thirdParty, filepath.Base(a.sweep.from)):
		return s.floor(&entry)
	}
	return entry.Opinion
}
