package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// boundRule is a rule whose paths are anchored in one session's tree.
type boundRule struct {
	*Rule
	paths []pathPattern
}

// bind keeps the rules that are for this agent and project.
func (p *Policy) bind() {
	s := &p.Subject
	for _, r := range p.Rules {
		if r.IsFor(s) && (len(r.Agent) == 0 || matchesName(r.Agent, false, false, s.Agent, s.Alias, s.Account)) {
			p.bound = append(p.bound, r.bind(s))
		}
	}
}

// IsFor reports whether the rule applies in the subject's project.
func (r *Rule) IsFor(s *Subject) bool {
	if r.Project == "" {
		return true
	}
	project := expandHome(s.Home, r.Project)
	return project == s.Project || s.resolve(filepath.Clean(project), false).path == s.Project
}

func (r *Rule) bind(s *Subject) boundRule {
	bound := boundRule{Rule: r}
	for _, glob := range r.Path {
		bound.paths = append(bound.paths, anchor(s, glob, r.Exact, r.Effect != Allow))
	}
	return bound
}

// opinion is what the rule says of an action. An allow rule matches strictly, the others generously.
func (r *boundRule) opinion(s *Subject, a *Action) Opinion {
	said := Opinion{r.Effect, r.Source, r.Reason}
	switch {
	case len(r.Tool) > 0 && !matchesName(r.Tool, r.Exact, r.Effect != Allow, a.Tool):
	case r.Effect == Allow:
		if r.allows(s, a) {
			return said
		}
	case !r.restricts(a):
	case r.covers(a.Kind) || (len(r.commands) > 0 && r.covers(Execute)):
		return said
	case len(r.paths) > 0 && r.covers(Edit) && a.mayEdit() && !a.cmd.keeps:
		return Opinion{Ask, r.Source, "it may change " + s.Shorten(a.Path)}
	}
	return Opinion{}
}

func (r *boundRule) allows(s *Subject, a *Action) bool {
	allowsPath := func(path string) bool {
		return slices.ContainsFunc(r.paths, func(p pathPattern) bool { return p.allows(filepath.ToSlash(path)) })
	}
	allowsHost := func(host string) bool { return matchesName(r.Host, false, true, host) }
	if len(r.commands) == 0 {
		if !r.covers(a.Kind) {
			return false
		}
		pathFits := len(r.paths) == 0 || (a.Path != "" && allowsPath(a.Path))
		hostFits := (len(r.Host) == 0 && !a.connectsNearby()) || allowsHost(a.Host)
		return pathFits && hostFits
	}
	if a.Kind != Execute || a.cmd == nil {
		return false
	}
	for i := range r.commands {
		if r.commands[i].allows(s, a) {
			pathsFit := len(r.paths) == 0 || (len(a.cmd.paths) > 0 && all(a.cmd.paths, allowsPath))
			hostsFit := len(r.Host) == 0 || (len(a.cmd.hosts) > 0 && all(a.cmd.hosts, allowsHost))
			return pathsFit && hostsFit && all(a.cmd.env, r.namesVariable)
		}
	}
	return false
}

// restricts reports whether a deny or ask rule's command, path, host and env hold for the action.
func (r *boundRule) restricts(a *Action) bool {
	switch {
	case len(r.paths) > 0:
		if !slices.ContainsFunc(r.paths, func(p pathPattern) bool {
			return slices.ContainsFunc(a.names, p.restricts)
		}) {
			return false
		}
	case len(r.Host) > 0:
		if !r.restrictsHost(a.Host) {
			return false
		}
	case a.role == guess, a.role != direct && a.Kind != Execute && (len(r.Kind) == 0 || len(r.commands)+len(r.Env) > 0):
		return false // the command itself has been judged by this rule
	}
	if len(r.commands)+len(r.Env) == 0 {
		return true
	}
	if a.cmd == nil || (len(r.Env) > 0 && !slices.ContainsFunc(a.cmd.env, r.namesVariable)) {
		return false
	}
	for i := range r.commands {
		if r.commands[i].restricts(a.cmd) {
			return true
		}
	}
	return len(r.commands) == 0
}

// restrictsHost covers subdomains too.
func (r *Rule) restrictsHost(host string) bool {
	for ; host != ""; _, host, _ = strings.Cut(host, ".") {
		if matchesName(r.Host, false, true, host) {
			return true
		}
	}
	return false
}

func (r *Rule) namesVariable(assignment string) bool {
	name, _, _ := strings.Cut(assignment, "=")
	return slices.Contains(r.Env, assignment) || matchesName(r.Env, false, false, name)
}

// reachesInto reports whether the rule could cover something in the folder of a recursive action.
func (r *boundRule) reachesInto(a *Action) bool {
	return slices.ContainsFunc(r.paths, func(p pathPattern) bool {
		if a.sweep.selected && p.hidden {
			return false
		}
		overlaps := func(root string) bool { return within(root, a.names[0]) || within(a.names[0], root) }
		return p.floating || a.sweep.follow || slices.ContainsFunc(p.roots, overlaps)
	})
}

func all(items []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !holds(item) })
}

// matchesName reports whether any of names fits any of the globs.
func matchesName(globs []string, exact, anyCase bool, names ...string) bool {
	for _, name := range names {
		for _, glob := range globs {
			if anyCase {
				name = strings.ToLower(name)
				glob = strings.ToLower(glob)
			}
			if name != "" && (name == glob || (!exact && matchesWord(glob, name))) {
				return true
			}
		}
	}
	return false
}

// matchesWord is path.Match for text in which a slash is nothing special.
func matchesWord(glob, text string) bool {
	if !strings.ContainsAny(glob, `*?[\`) {
		return glob == text
	}
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(text, "/", "\x00"))
	return matched
}

// pathPattern is a glob, split into the folders that it starts from and the rest.
type pathPattern struct {
	base     string   // of a restriction: its first root, unfolded and with links followed
	roots    []string // with slashes; folded in a restriction
	rest     string
	floating bool // it starts with **/, so as a restriction it also holds outside the tree
	hidden   bool // it only names hidden files
}

// anchor prepares a glob. An allowance holds only for where a path really leads. A restriction holds
// under any name, in any case, and in the main tree as well as the session's.
func anchor(s *Subject, glob string, literal, restriction bool) pathPattern {
	if strings.HasSuffix(glob, "/") && !literal {
		glob += "**"
	}
	base := glob
	p := pathPattern{hidden: strings.HasPrefix(path.Base(strings.TrimSuffix(glob, "/**")), ".")}
	if i := strings.IndexAny(glob, `*?[{\`); i >= 0 && !literal {
		cut := strings.LastIndexByte(glob[:i], '/') + 1
		base = glob[:cut]
		p.rest = glob[cut:]
	}
	base = expandHome(s.Home, base)
	root := filepath.Clean(absolute(s.Tree, base))
	relative := !filepath.IsAbs(base) && !strings.HasPrefix(base, "/")
	if !restriction {
		if !relative {
			root = s.resolve(root, false).path
		}
		p.roots = []string{filepath.ToSlash(root)}
		return p
	}
	p.floating = base == "" && strings.HasPrefix(p.rest, "**/")
	p.rest = fold(p.rest)
	p.base = s.resolve(root, false).path
	p.roots = []string{fold(root), fold(p.base)}
	if rest, inProject := below(filepath.ToSlash(s.Project), filepath.ToSlash(root)); relative && s.Project != "" {
		p.roots = append(p.roots, fold(filepath.Join(s.Project, base)))
	} else if inProject {
		p.roots = append(p.roots, fold(filepath.Join(s.Tree, rest)))
	}
	p.roots = slices.Compact(p.roots)
	return p
}

func (p *pathPattern) allows(name string) bool {
	rest, inside := below(p.roots[0], name)
	switch {
	case !inside:
		return false
	case rest == "": // the root itself
		return p.rest == "" || p.rest == "**"
	}
	return p.rest != "" && doublestar.MatchUnvalidated(p.rest, rest)
}

// restricts also covers what is inside a folder that the glob names.
func (p *pathPattern) restricts(name string) bool {
	for _, root := range p.roots {
		if rest, inside := below(root, name); inside {
			return p.covers(rest)
		}
	}
	return p.floating && p.covers(strings.TrimPrefix(name, "/"))
}

func (p *pathPattern) covers(rest string) bool {
	if p.rest == "" || p.rest == "**" {
		return true
	}
	// Most globs end in plain text, and most paths lack it.
	tail := strings.TrimSuffix(p.rest, "/**")
	if !strings.Contains(rest, tail[strings.LastIndexAny(tail, `*?]}\/`)+1:]) {
		return false
	}
	for ; rest != "" && rest != "."; rest = path.Dir(rest) {
		if doublestar.MatchUnvalidated(p.rest, rest) {
			return true
		}
	}
	return false
}

// Matches reports whether the action's path fits a glob as written in rules. It matches strictly, as
// an allow rule does, or generously, as a deny rule does.
func (a *Action) Matches(s *Subject, glob string, generously bool) (bool, error) {
	if !doublestar.ValidatePattern(glob) {
		return false, doublestar.ErrBadPattern
	}
	if a.Path == "" {
		return false, nil
	}
	pattern := anchor(s, glob, false, generously)
	if generously {
		return slices.ContainsFunc(a.names, pattern.restricts), nil
	}
	return pattern.allows(filepath.ToSlash(a.Path)), nil
}
