package opencode

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// ownRule is a permission rule in the user's settings for OpenCode. Its pattern is a JSON string, with
// any {env:NAME} left for the agent.
type ownRule struct {
	tool, pattern string
	deny          bool
}

// keepDenials repeats the user's own denials in each mode. The last rule that matches wins, and the
// gate's "ask" comes after all of the user's, so it would otherwise turn a denial into a request.
func keepDenials(l agentside.Launcher) {
	settings := ownSettings(l)
	for mode, gate := range gjson.Get(askingConfig, "agent").ForEach {
		add := func(tool, rules string) {
			l.Configure(`{"agent":{` + mode.Raw + `:{"permission":{"` + jsonx.Escape(tool) + `":` + rules + `}}}}`)
		}
		rules := slices.Concat(ownRules(settings, ""), ownRules(settings, "agent."+mode.Str+"."))
		if !repeatDenials(rules, add) {
			continue
		}
		for tool, action := range gate.Get("permission").ForEach {
			if action.Str == "deny" { // no exception may undo the gate's own
				add(tool.Str, action.Raw)
			}
		}
	}
}

// repeatDenials adds each denial again, and turns each exception to a denial into an "ask". It reports whether
// there was any denial.
func repeatDenials(rules []ownRule, add func(tool, rules string)) bool {
	var denied []string
	for _, r := range rules {
		overlaps := func(tool string) bool { return tool == r.tool || strings.ContainsAny(tool+r.tool, "*?") }
		// A final " *" is optional to OpenCode, so this names the same tool under a key that no file has.
		key := r.tool + " *"
		if r.deny {
			add(key, `{`+r.pattern+`:"deny"}`)
			denied = append(denied, r.tool)
		} else if slices.ContainsFunc(denied, overlaps) {
			add(key, `{`+r.pattern+`:"ask"}`)
		}
	}
	return denied != nil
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

// ownSettings returns the settings that OpenCode will read, in the order that it reads them. An unreadable file
// is skipped: OpenCode reports it.
func ownSettings(l agentside.Launcher) (settings []gjson.Result) {
	home, _ := os.UserHomeDir()
	global := filepath.Join(cmp.Or(l.Getenv("XDG_CONFIG_HOME"), "~/.config"), "opencode")
	in := func(dir string) []string {
		return []string{filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")}
	}
	paths := slices.Concat(
		[]string{filepath.Join(global, "config.json")}, in(global), []string{l.Getenv("OPENCODE_CONFIG")},
		in("~/.opencode"), in(l.Getenv("OPENCODE_CONFIG_DIR")), l.TrustedFiles(append(in(""), in(".opencode")...)),
	)
	for _, path := range paths {
		path = fspath.UnderHome(home, filepath.ToSlash(path))
		if !filepath.IsAbs(path) { // its variable is not set
			continue
		}
		if text, err := userfile.Read(path); err == nil {
			settings = append(settings, gjson.Parse(jsonComment().ReplaceAllString(text, "$1")))
		}
	}
	return append(settings, gjson.Parse(l.Getenv(configVariable)))
}
