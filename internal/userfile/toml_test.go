package userfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/internal/fault"
)

type sample struct {
	Rules []struct {
		Command string `toml:"command"`
	} `toml:"rule"`
	Agent struct {
		ID string `toml:"id"`
	} `toml:"agent"`
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"# comand\n[[rule]]\ncommand = 'a'\n\n[[rule]]\n  comand = 'rm'\n": `f.toml:6: unknown key "rule.comand" did ` +
			`you mean "command"?`,
		"\n[agnet]\nid = 'a'\n":      `f.toml:2: unknown key "agnet" did you mean "agent"?`,
		"\n\nagent = { di = 'a' }\n": `f.toml:3: unknown key "agent.di"`,
		"[agent]\r\nid = 'a\r\n":     `f.toml:2: `,
		"[agent]\n\nid = 3\n":        `f.toml:3: `,
	} {
		failure := fault.From(DecodeTOML("f.toml", text, &sample{}))
		if failure == nil || !strings.HasPrefix(failure.Message+" "+failure.Remedy, want) {
			t.Errorf("%q gave %+v, want %s", text, failure, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.toml")
	for _, saved := range []string{
		"\ufeff[agent]\r\nid = 'é'\r\n", "\xff\xfea\x00g\x00e\x00n\x00t\x00.\x00i\x00d\x00=\x00'\x00\xe9\x00'\x00",
	} {
		var got sample
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := LoadTOML(path, &got); err != nil || got.Agent.ID != "é" {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}
	}
	if err := os.Truncate(path, 3*MaxSize); err != nil {
		t.Fatal(err)
	}
	if err := LoadTOML(path, &sample{}); !fault.TooLarge.Is(err) {
		t.Errorf("a huge file gave %v", err)
	}
}
