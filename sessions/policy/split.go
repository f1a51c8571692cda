package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"meltemi/sessions/dialect"
)

// maxActions is how many actions of one request are judged. A request with more asks.
const maxActions = 4000

// splitter collects the actions of one request.
type splitter struct {
	*Subject
	tool     string
	actions  []Action
	commands int
	changed  bool // an earlier command may have changed the files
	linked   bool // an earlier command makes a link
}

func (sp *splitter) full() bool { return len(sp.actions) > maxActions || sp.commands > MaxCommands }

func (sp *splitter) add(a Action) {
	a.Tool = sp.tool
	sp.actions = append(sp.actions, a)
}

// reachInside says that the action added last also reaches what is inside a folder.
func (sp *splitter) reachInside(how sweep) { sp.actions[len(sp.actions)-1].sweep = &how }

// demote makes mentions of the actions from first on.
func (sp *splitter) demote(first int) {
	for i := first; i < len(sp.actions); i++ {
		sp.actions[i].role = max(sp.actions[i].role, mention)
	}
}

func (sp *splitter) opaque(kind dialect.Kind, text, why string) {
	const longest = 200
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	sp.add(Action{Kind: kind, Command: text, Opaque: true, doubt: why})
}

// unread adds an opaque action that may hide anything from the rules, so that it asks even in a sandbox.
func (sp *splitter) unread(kind dialect.Kind, text, why string) {
	sp.opaque(kind, text, why)
	sp.actions[len(sp.actions)-1].unread = true
}

// split lists a call's actions, and says in one line what it asks for.
func split(s *Subject, call *dialect.ToolCall) ([]Action, string) {
	request := s.Dialect.Parse(call)
	sp := &splitter{Subject: s, tool: request.Tool, actions: make([]Action, 0, 4)}
	switch request.Kind {
	case Execute:
		sp.executing(&request)
	case Read:
		sp.reading(&request)
	case Edit:
		sp.editing(&request)
	case Fetch:
		sp.fetching(&request)
	default:
		sp.otherTool(&request)
	}
	sp.files(Edit, direct, request.Patched)
	if sp.full() {
		sp.unread(request.Kind, "", "the request has too many parts to check")
	}
	if request.Kind == Execute && len(request.Commands) > 0 {
		return sp.actions, "run " + strings.Join(request.Commands, "\n")
	}
	return sp.actions, sp.summary(call.Title)
}

func (sp *splitter) executing(r *dialect.Request) {
	sp.run(r.Commands, r.Folders)
	if len(r.Commands) == 0 || r.MoreCommands {
		sp.unread(Execute, "", "the request does not say what would run")
	}
	sp.files(Read, mention, r.Paths)
}

func (sp *splitter) editing(r *dialect.Request) {
	if len(r.Paths)+len(r.Patched) == 0 {
		sp.unread(Edit, "", "the request does not say which file")
	}
	sp.files(Edit, direct, r.Paths)
}

// run adds the actions of command lines that start in each of dirs.
func (sp *splitter) run(lines, dirs []string) {
	var at folders
	for _, dir := range dirs {
		at = at.with(filepath.Clean(absolute(sp.Dir, expandHome(sp.Home, dir))),
			sp.resolve(absolute(sp.Dir, dir), false).path)
	}
	sp.files(Read, operand, dirs)
	if at == nil {
		at = folders{sp.Dir}
	}
	for _, line := range lines {
		sp.line(line, at, setting{})
	}
}

// files adds an action for each path that a tool is given. Some tools drop ".." before they follow
// links, expand ~ or strip a leading @, and others do not, so every reading counts.
func (sp *splitter) files(kind dialect.Kind, as role, paths []string) {
	seen := map[string]bool{}
	for _, path := range paths {
		if sp.full() {
			return
		}
		if local, isURL := filePath(path); isURL {
			path = local
		}
		whole := absolute(sp.Dir, expandHome(sp.Home, path))
		for _, reading := range []string{
			whole, filepath.Clean(whole),
			absolute(sp.Dir, expandHome(sp.Home, strings.TrimPrefix(strings.TrimSpace(path), "@"))),
		} {
			if seen[reading] {
				continue
			}
			seen[reading] = true
			at := sp.resolve(reading, false)
			a := fileAction(kind, at)
			a.role = as
			if kind == Edit && at.folder {
				a.sweep = &sweep{from: at.path}
			}
			sp.add(a)
		}
	}
}

// reading adds a read or a search.
func (sp *splitter) reading(r *dialect.Request) {
	paths := slices.Concat(r.Paths, r.Folders)
	if len(paths) == 0 {
		sp.unread(Read, "", "the request does not say which file")
		return
	}
	sp.files(Read, direct, paths)
	for i := range sp.actions {
		if a := &sp.actions[i]; r.ByContent {
			a.sweep = &sweep{from: a.Path, selected: true}
		}
	}
	for _, glob := range r.Globs {
		start := absolute(sp.Dir, expandHome(sp.Home, paths[0]))
		base, _ := doublestar.SplitPattern(glob)
		sp.files(Read, operand, []string{absolute(start, expandHome(sp.Home, base))})
		if r.ByContent {
			sp.files(Read, guess, []string{absolute(start, strings.ReplaceAll(glob, "*", ""))})
		}
	}
}

func (sp *splitter) fetching(r *dialect.Request) {
	if r.WebSearch {
		sp.add(Action{Kind: Fetch})
		return
	}
	if len(r.URLs) == 0 {
		sp.unread(Fetch, "", "the request does not say which address")
	}
	for _, address := range r.URLs {
		if path, local := filePath(address); local {
			sp.files(Read, direct, []string{path})
		} else {
			sp.add(fetchAction(address))
		}
	}
}

// otherTool adds a tool that the policy does not know. What its arguments name can only count against it.
func (sp *splitter) otherTool(r *dialect.Request) {
	if sp.tool == "" {
		sp.unread(Other, "", "the request does not say which tool")
	} else {
		sp.add(Action{Kind: Other})
	}
	first := len(sp.actions)
	sp.run(r.Commands, nil)
	sp.demote(first)
	first = len(sp.actions)
	sp.files(Read, mention, slices.Concat(r.Paths, r.Folders))
	unknown := &command{words: []string{sp.tool}}
	for i := first; i < len(sp.actions); i++ {
		sp.actions[i].cmd = unknown
	}
	sp.files(Read, operand, r.Located)
	for _, address := range r.URLs {
		a := fetchAction(address)
		a.role = mention
		sp.add(a)
	}
}

func (sp *splitter) summary(title string) string {
	var parts []string
	previous := ""
	for i := range sp.actions {
		if a := &sp.actions[i]; a.role == direct {
			if a.Tool == "" && a.Path+a.URL+a.Command == "" && title != "" {
				return "use " + title
			}
			verb, subject, _ := strings.Cut(a.Describe(sp.Subject), " ")
			if verb != previous {
				parts = append(parts, fmt.Sprintf("%s %s", verb, subject))
			} else if !slices.Contains(parts, subject) && !slices.Contains(parts, verb+" "+subject) {
				parts = append(parts, subject)
			}
			previous = verb
		}
	}
	return strings.Join(parts, ", ")
}
