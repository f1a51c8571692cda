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
	search := folderSearch{policy: p, action: a}
	for i := range p.bound {
		if r := &p.bound[i]; r.Effect != Allow && r.reachesInto(a) {
			search.rules = append(search.rules, r)
		}
	}
	if a.sweep.selected && !a.sweep.follow && len(search.rules) == 0 {
		return
	}
	located := p.Subject.Locate(a.sweep.from)
	_ = filepath.WalkDir(located, func(name string, entry fs.DirEntry, err error) error {
		return search.visit(a.sweep.from+name[len(located):], entry, err)
	})
}

// folderSearch looks through the folder of one recursive action.
type folderSearch struct {
	policy *Policy
	action *Action
	rules  []*boundRule // the ask and deny rules that could match something inside
	seen   int
}

// visit is the search's fs.WalkDirFunc.
func (s *folderSearch) visit(name string, entry fs.DirEntry, err error) error {
	a := s.action
	from := a.sweep.from
	if err != nil || name == from {
		return nil //nolint:nilerr // the program cannot read it either
	}
	s.seen++
	if s.seen > maxSwept && s.policy.Subject.trustsSandbox() && a.Kind == Read {
		return fs.SkipAll // what a rule denies reading is hidden there
	}
	if s.seen > maxSwept {
		reason := fmt.Sprintf("%s has more than %d files to check", s.policy.Subject.Shorten(from), maxSwept)
		s.raise(Opinion{Ask, SourceOpaque, reason})
		return fs.SkipAll
	}
	relative := strings.TrimPrefix(name[len(from):], separator)
	skipped := a.sweep.skips(filepath.ToSlash(relative), entry)
	isLink := entry.Type()&fs.ModeSymlink != 0
	opensIt := !entry.IsDir() && (a.sweep.follow || !isLink)
	if !skipped && (a.Kind == Edit || opensIt) {
		s.raise(s.policy.judgeEntry(a, s.rules, filepath.Join(a.Path, relative), isLink && a.sweep.follow))
	}
	canStillBeDenied := a.Kind != Read && len(s.rules) > 0
	switch {
	case a.Verdict == Deny, a.beyondAllowing && !canStillBeDenied:
		return fs.SkipAll
	case entry.IsDir() && (skipped || slices.Contains(thirdParty, entry.Name())):
		return fs.SkipDir
	}
	return nil
}

// raise gives the action an opinion about its contents, unless it already has a stricter or firmer one.
func (s *folderSearch) raise(said Opinion) {
	a := s.action
	if said.Verdict.Stricter(a.Verdict) || (said.Verdict == a.Verdict && !a.beyondAllowing) {
		a.Opinion = said
		a.beyondAllowing = true
	}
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
	case follow && !within(s.Tree, at.path) && !s.trustsSandbox():
		return Opinion{Ask, SourceOpaque, "it follows " + s.Shorten(name) + " out of the session's tree"}
	case !a.sweep.selected && !slices.Contains(thirdParty, filepath.Base(a.sweep.from)):
		return s.floor(&entry)
	}
	return entry.Opinion
}
