package fleet

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// afterGate returns the rules of OpenCode's build mode that follow the last of the gate's allows.
func (b *bench) afterGate(global, project string) string {
	b.Helper()
	must(b.T, userfile.Replace(filepath.Join(b.root, "home/.config/opencode/opencode.jsonc"), []byte(global), 0o600))
	must(b.T, userfile.Replace(filepath.Join(b.site.Project, "opencode.json"), []byte(project), 0o600))
	config := variable(b.launch("opencode"), "OPENCODE_CONFIG_CONTENT")
	if !jsonx.Valid([]byte(config)) {
		b.Fatalf("not JSON: %s", config)
	}
	_, rest, _ := strings.Cut(gjson.Get(config, "agent.build.permission").Raw, `"todowrite":"allow",`)
	return strings.TrimSuffix(rest, `"tas?":"deny"}`)
}

func TestOpenCodesOwnDenialsOutliveTheGate(t *testing.T) {
	b := newBench(t, "")
	b.site.Trusted = true
	for _, c := range []struct{ global, project, want string }{
		{`{"permission":{"bash":"allow"}}`, `{}`, ``},
		{`{"permission":"deny"}`, `{}`, `"* *":{"*":"deny"},`},
		{
			"\ufeff// \"mine\"\r\n{\"$schema\":\"https://x/*\", /* a */ \"permission\":{\"webfetch\":\"deny\",},}",
			`{}`, `"webfetch *":{"*":"deny"},`,
		},
		{
			`{"permission":{"bash":{"*":"deny","git *":"allow"},"read":"allow"}}`, `{}`,
			`"bash *":{"*":"deny","git *":"ask"},`,
		},
		{
			`{"permission":{"bash":{"*":"ask","rm *":"deny"}}}`, `{"permission":{"bash":{"*":"allow"}}}`,
			`"bash *":{"rm *":"deny"},`,
		},
		{`{"permission":{"edit":"deny"}}`, `{"permission":{"edit":"allow"}}`, ``},
		{
			`{"permission":{"edit":"deny"}}`, `{"agent":{"build":{"permission":{"edit":"allow"}}}}`,
			`"edit *":{"*":"ask"},`,
		},
		{`{"permission":{"*":"deny","task":"allow"}}`, `{}`, `"* *":{"*":"deny"},"task *":{"*":"ask"},`},
		{`{"tools":{"write":false,"bash":true}}`, `{}`, `"edit *":{"*":"deny"},`},
	} {
		b.equal(b.afterGate(c.global, c.project), c.want)
	}
	b.site.Trusted = false
	b.equal(b.afterGate(`{"permission":{"edit":"deny"}}`, `{"permission":{"edit":"allow"}}`), `"edit *":{"*":"deny"},`)
}

// Whatever the user's file holds, the result is JSON and allows no more than the gate does.
func FuzzOwnDenials(f *testing.F) {
	f.Add(`{"permission":{"bash":{"*":"deny","git \"*":"allow"}}} // end`)
	f.Add(`{"permission":{"bash":{"a` + "\n" + `\q":"deny"},"b":{"c`)
	f.Fuzz(func(t *testing.T, text string) {
		if rules := newBench(t, "").afterGate(text, "{}"); strings.Contains(rules, `":"allow"`) {
			t.Errorf("%q gave %s", text, rules)
		}
	})
}
