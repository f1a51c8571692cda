package scripting

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/commands"
	"meltemi/runtime"
	"meltemi/sessions/policy"
)

// BenchmarkDecision is one request under 200 rules and one hook.
func BenchmarkDecision(b *testing.B) {
	var rules strings.Builder
	for i := range 50 {
		fmt.Fprintf(&rules,
			"[[rule]]\neffect='allow'\ncommand='go tool%d'\n[[rule]]\neffect='deny'\ncommand='git sub%[1]d'\n", i)
		fmt.Fprintf(&rules,
			"[[rule]]\neffect='allow'\npath='dir%d/**'\n[[rule]]\neffect='deny'\npath='**/*.kind%[1]d'\n", i)
	}
	paths := runtime.Paths{Config: b.TempDir(), Data: b.TempDir()}
	for name, text := range map[string]string{
		"permissions.toml": rules.String(),
		"init.lua": `require("meltemi").on("permission", function(action)
			if action.program == "git" and action.args[1] == "push" then return "deny" end
			if action.kind == "edit" and action:matches("docs/**") then return "allow" end
		end)`,
	} {
		if err := os.WriteFile(filepath.Join(paths.Config, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	app := &commands.App{Daemon: runtime.NewDaemon(paths)}
	Install(app)
	defer app.Daemon.Close()
	p, err := app.Daemon.Rehearse(&runtime.Caller{
		Context: b.Context(),
		Dir:     runtime.Canonical(b.TempDir()),
	}, "", "", false)
	if err != nil {
		b.Fatal(err)
	}
	for name, call := range map[string]policy.Call{
		"command":  policy.Imagine(policy.Execute, "go tool49 ./..."),
		"pipeline": policy.Imagine(policy.Execute, "git log --oneline | grep fix"),
		"edit":     policy.Imagine(policy.Edit, "docs/a.md"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if ruling := p.Decide(context.Background(), call); ruling.Verdict != policy.Allow {
					b.Fatal(ruling.Opinion)
				}
			}
		})
	}
}
