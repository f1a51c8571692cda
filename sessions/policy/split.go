package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"meltemi/internal/jsonx"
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

func (sp *splitter) opaque(kind, text, why string) {
	const longest = 200
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	sp.add(Action{Kind: kind, Command: text, Opaque: true, doubt: why})
}

// split lists a call's actions, and says in one line what it asks for.
func split(s *Subject, call *Call) ([]Action, string) {
	var in arguments
	_ = jsonx.Unmarshal(call.RawInput, &in) // anything but an object names nothing
	sp := &splitter{Subject: s, tool: toolName(s, call), actions: make([]Action, 0, 4)}
	lines, readable := commandLines(in)
	paths, patched := namedPaths(call, in)
	kind := kindOf(call, sp.tool, in, lines, patched)
	// A title stands in for a missing name, unless the model wrote it.
	if sp.tool == "" && (kind == Other || (kind == Fetch && len(in) > 0 && in["url"] == nil)) &&
		!slices.Contains(in.texts("description", "intent"), call.Title) {
		sp.tool = call.Title
	}
	if len(in.texts("workdir")) > 0 {
		delete(in, "cwd") // which is then only the session's
	}
	dirs := in.texts(folderKeys...)
	if kind == Execute && len(lines) == 0 && s.TitleIsCommand && call.Title != "" && !says(call.RawInput) {
		lines = []string{call.Title}
		dirs = describedFolder(call)
	}

	switch kind {
	case Execute:
		sp.run(lines, dirs)
		if len(lines) == 0 || !readable {
			sp.opaque(Execute, "", "the request does not say what would run")
		}
		sp.files(Read, mention, paths)
	case Read:
		sp.reading(call, in, append(paths, dirs...))
	case Edit:
		if len(paths)+len(patched) == 0 {
			sp.opaque(Edit, "", "the request does not say which file")
		}
		sp.files(Edit, direct, paths)
	case Fetch:
		sp.fetching(call, in)
	default:
		sp.otherTool(call, in, lines, append(paths, dirs...))
	}
	sp.files(Edit, direct, patched)
	if sp.full() {
		sp.opaque(kind, "", "the request has too many parts to check")
	}
	if kind == Execute && len(lines) > 0 {
		return sp.actions, "run " + strings.Join(lines, "\n")
	}
	return sp.actions, sp.summary(call)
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
func (sp *splitter) files(kind string, as role, paths []string) {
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

// reading adds a read or a search. A search that names no folder starts in the working directory.
func (sp *splitter) reading(call *Call, in arguments, paths []string) {
	name := plain(cmp.Or(sp.tool, call.Title))
	byContent := strings.Contains(name, "grep") || strings.HasPrefix(name, "search")
	globs := in.texts("glob", "include", "glob_pattern", "patterns")
	if !byContent && (strings.Contains(name, "glob") || strings.HasPrefix(name, "find")) {
		globs = append(globs, in.texts("pattern")...)
	}
	searches := call.Kind == "search" || len(globs) > 0 || in["pattern"] != nil || in["queries"] != nil ||
		strings.HasPrefix(name, "list")
	if len(paths) == 0 && searches && (len(in) > 0 || call.Finished()) {
		paths = []string{"."}
	}
	if len(paths) == 0 {
		sp.opaque(Read, "", "the request does not say which file")
		return
	}
	sp.files(Read, direct, paths)
	for i := range sp.actions {
		if a := &sp.actions[i]; byContent {
			a.sweep = &sweep{from: a.Path, selected: true}
		}
	}
	for _, glob := range globs {
		start := absolute(sp.Dir, expandHome(sp.Home, paths[0]))
		base, _ := doublestar.SplitPattern(glob)
		sp.files(Read, operand, []string{absolute(start, expandHome(sp.Home, base))})
		if byContent {
			sp.files(Read, guess, []string{absolute(start, strings.ReplaceAll(glob, "*", ""))})
		}
	}
}

func (sp *splitter) fetching(call *Call, in arguments) {
	urls := in.texts("url", "urls", "uri")
	for _, request := range in.objects("requests") {
		urls = append(urls, request.texts("url")...)
	}
	if len(urls) == 0 && in["query"] != nil {
		sp.add(Action{Kind: Fetch}) // a web search, whose hosts are the agent's choice
		return
	}
	if len(urls) == 0 {
		urls = slices.DeleteFunc(strings.Fields(strings.Join(in.texts("prompt"), " ")), func(word string) bool {
			return !strings.Contains(word, "://")
		})
	}
	if len(urls) == 0 && sp.TitleIsCommand {
		urls = titledURLs(call.Title)
	}
	if len(urls) == 0 {
		sp.opaque(Fetch, "", "the request does not say which address")
	}
	for _, address := range urls {
		if path, local := filePath(address); local {
			sp.files(Read, direct, []string{path})
		} else {
			sp.add(fetchAction(address))
		}
	}
}

// titledURLs finds the addresses in a title that quotes a prompt, unless it was cut short.
func titledURLs(title string) (urls []string) {
	if strings.Contains(title, "...") {
		return nil
	}
	for word := range strings.FieldsSeq(title) {
		if strings.Contains(word, "://") {
			urls = append(urls, strings.Trim(word, `"`))
		}
	}
	return urls
}

// otherTool adds a tool that the policy does not know. What its arguments name can only count against it.
func (sp *splitter) otherTool(call *Call, in arguments, lines, paths []string) {
	if sp.tool == "" {
		sp.opaque(Other, "", "the request does not say which tool")
	} else {
		sp.add(Action{Kind: Other})
	}
	first := len(sp.actions)
	sp.run(lines, nil)
	sp.demote(first)
	first = len(sp.actions)
	sp.files(Read, mention, paths)
	unknown := &command{words: []string{sp.tool}}
	for i := first; i < len(sp.actions); i++ {
		sp.actions[i].cmd = unknown
	}
	for _, location := range call.Locations {
		sp.files(Read, operand, []string{location.Path})
	}
	for _, address := range in.texts("url", "urls", "uri") {
		a := fetchAction(address)
		a.role = mention
		sp.add(a)
	}
}

func (sp *splitter) summary(call *Call) string {
	var parts []string
	previous := ""
	for i := range sp.actions {
		if a := &sp.actions[i]; a.role == direct {
			if a.Tool == "" && a.Path+a.URL+a.Command == "" && call.Title != "" {
				return "use " + call.Title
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
