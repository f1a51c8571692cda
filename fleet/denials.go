package fleet

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Denials says where the user keeps the permission rules of an agent with OpenCode's scheme, in which
// the last rule that matches wins. The gate's "ask" comes after them all, so what they deny has to
// be said again after it.
type Denials struct {
	Files   []string `toml:"files"`   // in the order that the agent reads them; they may hold ${VAR}
	Project []string `toml:"project"` // read after those, in a trusted project
}

// ownRule is one of those rules. Its pattern is a JSON string, with any {env:NAME} left for the agent.
type ownRule struct {
	tool, pattern string
	deny          bool
}

// keepDenials adds the user's own denials to each of the agent's modes that the gate configures.
// An exception to a denial is kept too, as a request.
func (l *launcher) keepDenials() {
	if l.Entry.Gate.Denials.Files == nil {
		return
	}
	settings := l.ownSettings()
	for mode, gate := range gjson.Get(l.config, "agent").ForEach {
		add := func(tool, rules string) {
			l.configure(`{"agent":{` + mode.Raw + `:{"permission":{"` + inJSON(tool) + `":` + rules + `}}}}`)
		}
		var denied []string
		for _, r := range slices.Concat(ownRules(settings, ""), ownRules(settings, "agent."+mode.Str+".")) {
			overlaps := func(tool string) bool { return tool == r.tool || strings.ContainsAny(tool+r.tool, "*?") }
			// A final " *" is optional to OpenCode, so this names the same tool under a key that no file has.
			if r.deny {
				add(r.tool+" *", `{`+r.pattern+`:"deny"}`)
				denied = append(denied, r.tool)
			} else if slices.ContainsFunc(denied, overlaps) {
				add(r.tool+" *", `{`+r.pattern+`:"ask"}`)
			}
		}
		for tool, action := range gate.Get("permission").ForEach {
			if denied != nil && action.Str == "deny" { // no exception may undo the gate's own
				add(tool.Str, action.Raw)
			}
		}
	}
}

// ownRules lists the rules under prefix. As in OpenCode, a later file changes a rule where it stands.
func ownRules(settings []gjson.Result, prefix string) (rules []ownRule) {
	put := func(r ownRule) {
		i := slices.IndexFunc(rules, func(old ownRule) bool { return old.tool == r.tool && old.pattern == r.pattern })
		if i >= 0 {
			rules[i] = r
		} else {
			rules = append(rules, r)
		}
	}
	for _, file := range settings { // the older form, which switches whole tools off
		for tool, on := range asTable(file.Get(prefix + "tools")).ForEach {
			if tool.Str == "write" || tool.Str == "patch" {
				tool.Str = "edit"
			}
			put(ownRule{tool.Str, `"*"`, on.Type == gjson.False})
		}
	}
	for _, file := range settings {
		for tool, patterns := range asTable(file.Get(prefix + "permission")).ForEach {
			for pattern, action := range asTable(patterns).ForEach {
				quoted, _ := jsonx.Marshal(pattern.Str)
				put(ownRule{tool.Str, string(quoted), action.Str == "deny"})
			}
		}
	}
	return rules
}

// asTable spells out an action that stands for every key.
func asTable(value gjson.Result) gjson.Result {
	switch {
	case value.IsObject():
		return value
	case value.Type == gjson.String:
		return gjson.Parse(`{"*":` + value.Raw + `}`)
	}
	return gjson.Result{}
}

// jsonComment matches a string, which it captures, or a comment.
var jsonComment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/`)
})

// ownSettings returns what the agent will read. A file that is unreadable is the agent's to complain about.
func (l *launcher) ownSettings() (settings []gjson.Result) {
	d := l.Entry.Gate.Denials
	var paths []string
	for _, file := range d.Files {
		path, _ := substitute(file, func(name string) string {
			if name == "XDG_CONFIG_HOME" {
				return cmp.Or(l.vars.get(name), "~/.config")
			}
			return cmp.Or(l.vars.get(name), ".") // a relative path, which is passed over
		})
		path = underHome(l.host().home, path)
		if filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	if l.site.Trusted {
		paths = append(paths, l.site.find(d.Project)...)
	}
	for _, path := range paths {
		if text, err := userfile.Read(path); err == nil {
			settings = append(settings, gjson.Parse(jsonComment().ReplaceAllString(text, "$1")))
		}
	}
	return append(settings, gjson.Parse(l.vars.get(l.Entry.Config.Variable)))
}
