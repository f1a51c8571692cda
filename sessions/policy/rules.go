package policy

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
	"meltemi/internal/shellword"
	"meltemi/internal/userfile"
	"meltemi/sessions/dialect"
)

// List is a key that takes one string or several.
type List []string

// UnmarshalTOML implements toml.Unmarshaler. It keeps a bad value as an empty item for compile to
// report, since the TOML library would blame the line of the last rule that has the same key.
func (l *List) UnmarshalTOML(value any) error {
	items, _ := value.([]any)
	if len(items) == 0 {
		items = []any{value}
	}
	for _, item := range items {
		text, _ := item.(string)
		*l = append(*l, text)
	}
	return nil
}

// Rule is one [[rule]] of a permissions.toml. It applies where all its keys hold; a list holds if any item does.
type Rule struct {
	Effect   Verdict `toml:"effect" json:"effect"`
	Kind     List    `toml:"kind" json:"kind,omitempty"`
	Tool     List    `toml:"tool" json:"tool,omitempty"`
	Command  List    `toml:"command" json:"command,omitempty"`
	Path     List    `toml:"path" json:"path,omitempty"`
	Host     List    `toml:"host" json:"host,omitempty"`
	Agent    List    `toml:"agent" json:"agent,omitempty"`
	Env      List    `toml:"env" json:"env,omitempty"`
	Exact    bool    `toml:"exact" json:"exact,omitzero"`
	Project  string  `toml:"project" json:"project,omitzero"`
	Reason   string  `toml:"reason" json:"reason,omitzero"`
	Match    List    `toml:"match" json:"match,omitempty"`
	NotMatch List    `toml:"not-match" json:"not_match,omitempty"`
	Source   string  `toml:"-" json:"source"` // file:line

	commands []commandPattern
}

var kinds = []string{string(Execute), string(Read), string(Edit), string(Fetch), string(Other)}

// Parse reads the rules in the text of the file at path, and checks their examples.
func Parse(path, text string) ([]*Rule, error) {
	rules, err := ParseUnchecked(path, text)
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		for _, example := range rule.Examples() {
			if example.Problem != "" {
				return nil, fault.Config.Errorf("%s: %s", rule.Source, example.Problem).
					Try("correct the rule or its example; `meltemi policy check` explains a verdict")
			}
		}
	}
	return rules, nil
}

// ParseUnchecked is Parse without running the examples.
func ParseUnchecked(path, text string) ([]*Rule, error) {
	var file struct {
		Rules []*Rule `toml:"rule"`
	}
	if err := userfile.DecodeTOML(path, text, &file); err != nil {
		if before, _, single := strings.Cut("\n"+text, "\n[rule]"); single {
			return nil, fault.Config.Errorf("%s:%d: a rule starts with two brackets",
				path, strings.Count(before, "\n")+1).
				Try("write [[rule]]")
		}
		return nil, err
	}
	lines := ruleLines(text, len(file.Rules))
	for i, rule := range file.Rules {
		rule.Source = fmt.Sprintf("%s:%d", path, lines[i])
		if err := rule.compile(); err != nil {
			return nil, fault.From(fmt.Errorf("%s: %w", rule.Source, err))
		}
	}
	return file.Rules, nil
}

// ruleLines finds where each of count rules starts; the TOML library does not say.
func ruleLines(text string, count int) (lines []int) {
	var inline []int
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "[["):
			lines = append(lines, number)
		case !strings.HasPrefix(line, "#"):
			inline = append(inline, slices.Repeat([]int{number}, strings.Count(line, "effect"))...)
		}
	}
	if len(lines) == 0 {
		lines = inline
	}
	return append(lines, slices.Repeat([]int{1}, count)...)
}

func (r *Rule) compile() error {
	effects := []string{string(Allow), string(Ask), string(Deny)}
	switch {
	case r.Effect == "":
		return fault.Config.Errorf("the rule has no effect").Try(`add effect = "allow", "ask" or "deny"`)
	case r.Effect.rank() == 0:
		return fault.Config.Errorf("unknown effect %q", r.Effect).Try("%s", fault.Suggest(string(r.Effect), effects))
	case len(r.Kind)+len(r.Tool)+len(r.Command)+len(r.Path)+len(r.Host)+len(r.Agent) == 0 &&
		(r.Effect == Allow || len(r.Env) == 0):
		return fault.Config.Errorf("the rule does not say what it applies to").
			Try("add command, path, host, tool or kind")
	case len(r.Path) > 0 && len(r.Host) > 0:
		return fault.Config.Errorf("no action has both a path and a host").Try("write two rules")
	case r.Project != "" && !filepath.IsAbs(expandHome(userHome(), r.Project)):
		return fault.Config.Errorf("project %q is not an absolute path", r.Project).
			Try("give the whole path of the project's root")
	}
	if err := r.checkLists(); err != nil {
		return err
	}
	for _, kind := range r.Kind {
		if !slices.Contains(kinds, kind) {
			return fault.Config.Errorf("unknown kind %q", kind).Try("%s", fault.Suggest(kind, kinds))
		}
	}
	if r.kindExcludesSubject() {
		return fault.Config.Errorf("kind %s never has that command, path or host, so the rule would never apply",
			prose.List(r.Kind)).
			Try("leave kind out")
	}
	for _, line := range r.Command {
		pattern, err := compileCommand(line, r.Exact)
		if err != nil {
			return err
		}
		r.commands = append(r.commands, pattern)
	}
	return r.checkGlobs()
}

// checkLists refuses values that are not text, and spaces that nobody sees but that keep a rule from matching.
func (r *Rule) checkLists() error {
	keys := [...]string{"kind", "tool", "command", "path", "host", "agent", "env", "match", "not-match"}
	for i, list := range [...]List{r.Kind, r.Tool, r.Command, r.Path, r.Host, r.Agent, r.Env, r.Match, r.NotMatch} {
		for _, item := range list {
			switch trimmed := strings.TrimSpace(item); {
			case trimmed == "":
				return fault.Config.Errorf("the rule's %s is empty, or is not text", keys[i]).
					Try("give a string in quotes, or a list of them")
			case r.Exact:
			case trimmed != item && keys[i] != "command", strings.Contains(item, "\u00a0"):
				return fault.Config.Errorf("%s %q has a stray space", keys[i], item).
					Try("remove it, or type it again as a plain space")
			}
		}
	}
	return nil
}

func (r *Rule) checkGlobs() error {
	for _, glob := range r.Path {
		switch {
		case r.Exact:
		case !doublestar.ValidatePattern(glob):
			return fault.Config.Errorf("path %q is not a valid glob", glob).
				Try("close its brackets and braces, or escape them with a backslash")
		case !strings.Contains(glob, "/") &&
			(strings.Contains(glob, `\**`) || slices.ContainsFunc(strings.Split(glob, `\`)[1:], startsName)):
			return fault.Config.Errorf("path %q has backslashes between its folders", glob).
				Try("write paths with /, on Windows too")
		case slices.Contains(strings.Split(glob, "/"), ".."):
			return fault.Config.Errorf("path %q has a .. in it", glob).
				Try("start it with / or ~/, since a session's tree may be a worktree elsewhere")
		case strings.HasPrefix(glob, "$") || strings.HasPrefix(glob, "!"):
			return fault.Config.Errorf("path %q starts with %c, which means nothing here", glob, glob[0]).
				Try("use ~/ for the home folder, and a deny rule for an exception")
		}
	}
	for _, host := range r.Host {
		if _, err := path.Match(host, ""); err != nil || strings.Contains(host, "/") || strings.Count(host, ":") == 1 {
			return fault.Config.Errorf("host %q is not a host's name", host).
				Try("leave out the scheme, the port and the path, as in pkg.go.dev or *.github.com")
		}
	}
	return nil
}

func startsName(text string) bool { return text != "" && shellword.IsPlain(rune(text[0])) }

func (r *Rule) covers(kind dialect.Kind) bool {
	return len(r.Kind) == 0 || slices.Contains(r.Kind, string(kind))
}

func userHome() string {
	home, _ := os.UserHomeDir()
	return home
}

// simpleWords returns the words of a line that is one simple command, or else none.
func simpleWords(line string) []word {
	statements, err := parse(line[:min(len(line), MaxCommandSize)])
	if err != nil || len(statements) != 1 || isDecorated(statements[0]) {
		return nil
	}
	switch call := statements[0].Cmd.(type) {
	case *syntax.CallExpr:
		if len(call.Assigns) == 0 {
			return readWords(line, userHome(), call.Args)
		}
	case *syntax.DeclClause:
		return literalWords(strings.Fields(line))
	}
	return nil
}

func compileCommand(line string, exact bool) (commandPattern, error) {
	words := simpleWords(line)
	if len(words) == 0 || slices.ContainsFunc(words, func(w word) bool { return w.dynamic }) {
		return commandPattern{}, fault.Config.Errorf("command %q is not one simple command", line).
			Try("give only its words, as in \"go test\"; each part of a chain is judged by itself, variables go in " +
				"env, and files in path")
	}
	pattern := commandPattern{words: words, program: programName(words[0].text)}
	if exact {
		pattern.exact = joinWords(words)
		return pattern, nil
	}
	// Other tools write "git push:*" for any arguments. In "npm run test:*" it is part of a name.
	last := len(words) - 1
	takesSubcommand := slices.Contains([]string{"git", "go", "cargo", "npm", "pip", "docker", "gh"}, pattern.program)
	endsInSubcommand := last == 1 && takesSubcommand
	isName := last > 0 && !isOption(words[last].text) && !endsInSubcommand
	switch {
	case strings.HasSuffix(words[last].pattern, ":*") && !isName:
		return pattern, fault.Config.Errorf("command %q would never match", line).
			Try("leave out the :*, since any further words are accepted")
	case last > 0 && strings.Contains(line, ", ") && !strings.ContainsAny(line, `'"`):
		return pattern, fault.Config.Errorf("command %q looks like several", line).
			Try(`write a list, as in ["rm", "mv"]`)
	case last > 0 && words[last].pattern == "*":
		pattern.words = words[:last] // any further words are accepted anyway
	}
	return pattern, nil
}

// TOML writes the rule as it would stand in a file, without its examples.
func (r *Rule) TOML() string {
	return "[[rule]]\neffect = " + tomlString(string(r.Effect)) + "\n" + strings.Join(r.Keys(), "\n") + "\n"
}

// Keys writes each key that the rule sets, but for its effect and examples, as `key = value`.
func (r *Rule) Keys() (keys []string) {
	put := func(key string, items ...string) {
		quoted := make([]string, len(items))
		for i, item := range items {
			quoted[i] = tomlString(item)
		}
		if len(items) > 1 {
			keys = append(keys, key+" = ["+strings.Join(quoted, ", ")+"]")
		} else if len(items) == 1 && items[0] != "" {
			keys = append(keys, key+" = "+quoted[0])
		}
	}
	put("kind", r.Kind...)
	put("tool", r.Tool...)
	put("command", r.Command...)
	put("path", r.Path...)
	put("host", r.Host...)
	put("agent", r.Agent...)
	put("env", r.Env...)
	if r.Exact {
		keys = append(keys, "exact = true")
	}
	put("project", r.Project)
	put("reason", r.Reason)
	return keys
}

// tomlString relies on every JSON string being a TOML string, but for a raw DEL.
func tomlString(text string) string {
	encoded, _ := jsonx.Marshal(text)
	return strings.ReplaceAll(string(encoded), "\x7f", `\u007f`)
}

// kindExcludesSubject reports whether the rule's kind leaves out every action that it could otherwise match.
func (r *Rule) kindExcludesSubject() bool {
	if len(r.Command) > 0 {
		return len(r.Path)+len(r.Host) == 0 && !r.covers(Execute)
	}
	excludesPaths := len(r.Path) > 0 && !r.covers(Read) && !r.covers(Edit)
	excludesHosts := len(r.Host) > 0 && !r.covers(Fetch)
	return excludesPaths || excludesHosts
}

// isDecorated reports whether a statement is more than its command: it has a redirection, an & or a !.
func isDecorated(s *syntax.Stmt) bool { return len(s.Redirs) > 0 || s.Background || s.Negated }
