// Package opencode is what a launch of OpenCode needs so that it asks. OpenCode speaks ACP itself,
// so this is no adapter, only a step of the launch.
package opencode

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

const configVariable = "OPENCODE_CONFIG_CONTENT"

// The last rule that matches wins, a mode's own rules come after the general ones, and a key that
// another file has keeps that file's place. So "**" and "tas?" are spelled as no other file spells
// them. A sub-agent's request never reaches the client and hangs the turn, so there are none.
const (
	modeRules = `"**":"ask","read":{"*":"allow","*.env":"ask","*.env.*":"ask"},` +
		`"glob":"allow","grep":"allow","todowrite":"allow","tas?":"deny"`
	askingConfig = `{"default_agent":"build","permission":{"*":"ask","task":"deny"},"agent":{` +
		`"build":{"permission":{` + modeRules + `}},` +
		`"plan":{"permission":{` + modeRules + `,"edit":"deny"}}}}`
)

// Gate makes OpenCode ask, and lets nobody but its client answer.
func Gate(l agentside.Launcher) error {
	if !hasOwnPermissions(l, "OpenCode", configVariable) {
		l.Configure(askingConfig)
		keepDenials(l)
	}
	return lockServer(l)
}

// GateKilo makes Kilo Code, which derives from OpenCode, ask, and lets nobody but its client answer.
func GateKilo(l agentside.Launcher) error {
	if !hasOwnPermissions(l, "Kilo Code", "KILO_CONFIG_CONTENT") {
		l.Configure(`{"permission":{"*":"ask","read":{"*":"allow","*.env":"ask"},` +
			`"glob":"allow","grep":"allow","task":"deny"}}`)
	}
	lockKilosServer(l)
	return nil
}

// hasOwnPermissions reports, to the person too, whether they set the agent's permissions in variable.
func hasOwnPermissions(l agentside.Launcher, agent, variable string) bool {
	has := gjson.Get(l.Getenv(variable), "permission").Exists()
	if has {
		l.Note("your %s has a permission key, which stands: %s asks only for what that makes it ask", variable, agent)
	}
	return has
}

// disguisedKey matches a key that is spelled with an escape, or with one of OpenCode's substitutions.
var disguisedKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\\u|\{(env|file):[^}]*\})[^"]*"\s*[:/]`)
})

// MayLoadPlugins reports whether a settings file, which may have comments, could name plugins.
func MayLoadPlugins(text string) bool {
	return strings.Contains(text, `"plugin"`) || strings.Contains(text, `"plugins"`) || disguisedKey().MatchString(text)
}
