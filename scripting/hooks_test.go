package scripting

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/commands"
	"meltemi/internal/fspath"
	"meltemi/runtime/govern"
	"meltemi/runtime/store"
	"meltemi/sessions/dialect"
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
	paths := store.Paths{Config: b.TempDir(), Data: b.TempDir()}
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
	app := commands.NewApp(paths, FrontEnds())
	defer app.Daemon.Close()
	p, err := app.Daemon.Governor.Rehearse(fspath.Canonical(b.TempDir()), govern.Choice{}, govern.Terms{})
	if err != nil {
		b.Fatal(err)
	}
	for name, call := range map[string]dialect.ToolCall{
		"command":  dialect.Imagine(policy.Execute, "go tool49 ./..."),
		"pipeline": dialect.Imagine(policy.Execute, "git log --oneline | grep fix"),
		"edit":     dialect.Imagine(policy.Edit, "docs/a.md"),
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
