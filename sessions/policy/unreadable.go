package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A sandbox enforces the deny rules on programs whose actions no request shows. These tell it what to enforce.

// Denies reports whether a rule denies reading a path, with any tool.
func (p *Policy) Denies(path string) bool {
	return p.deniedByRule(fileAction(Read, place{path: path}))
}

// DeniesHost reports whether a rule denies connecting to a host.
func (p *Policy) DeniesHost(host string) bool {
	return p.deniedByRule(Action{Kind: Fetch, Host: host, Tool: ConnectTool})
}

func (p *Policy) deniedByRule(a Action) bool {
	p.bindOnce.Do(p.bind)
	return slices.ContainsFunc(p.bound, func(rule boundRule) bool {
		return rule.opinion(&p.Subject, &a).Verdict == Deny
	})
}

// Unreadable lists the files and folders that a rule denies reading, whatever the program. A glob that starts
// with **/ is looked for below start only. The search passes over the folders of dependencies.
func (p *Policy) Unreadable(start string) (paths []string) {
	p.bindOnce.Do(p.bind)
	s := &p.Subject
	globsBelow := map[string][]pathPattern{}
	for i := range p.bound {
		rule := &p.bound[i]
		isForAnyReader := len(rule.commands)+len(rule.Tool)+len(rule.Env) == 0
		if rule.Effect != Deny || !rule.covers(Read) || !isForAnyReader {
			continue
		}
		for _, pattern := range rule.paths {
			switch {
			case pattern.floating:
				globsBelow[start] = append(globsBelow[start], pattern)
			case pattern.rest == "" || pattern.rest == "**":
				paths = append(paths, pattern.base)
			default:
				globsBelow[pattern.base] = append(globsBelow[pattern.base], pattern)
			}
		}
	}
	for folder, globs := range globsBelow {
		paths = append(paths, Search(folder, s.Locate(folder), func(path string) bool {
			name := fold(path)
			return slices.ContainsFunc(globs, func(glob pathPattern) bool { return glob.restricts(name) })
		})...)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(s.Locate(path))
		return err != nil
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Search lists the paths below folder, which this process finds at located, that pass a test. It looks neither
// inside what it finds, nor inside the folders of dependencies.
func Search(folder, located string, wanted func(path string) bool) (found []string) {
	_ = filepath.WalkDir(located, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == located {
			return nil //nolint:nilerr // the session cannot read it either
		}
		path := filepath.Join(folder, strings.TrimPrefix(name, located))
		isWanted := wanted(path)
		if isWanted {
			found = append(found, path)
		}
		if entry.IsDir() && (isWanted || slices.Contains(thirdParty, entry.Name())) {
			return fs.SkipDir
		}
		return nil
	})
	return found
}
