package fleet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/fault"
)

func TestRecognise(t *testing.T) {
	// Each command is given with the agent that it launches and the word that names it, or with nothing.
	for command, want := range map[string]string{
		"droid exec":                  "droid 0",
		"/opt/tools/gemini --acp":     "gemini-cli 0",
		"Droid.EXE":                   "droid 0",
		"cursor-agent acp":            "cursor-cli 0",
		"npx -y droid@0.215.0 exec":   "droid 2",
		"npm exec -- opencode-ai acp": "opencode 3",
		"pnpm dlx @github/copilot@1":  "copilot-cli 2",

		"npx --yes --prefix /data/pi @google/gemini-cli@latest": "gemini-cli 4",
		"npx -p droid@1 droid exec":                             "droid 3",
		"npx --registry https://npm.example cline":              "cline 3",
		"env HOME=/homes/pi gemini":                             "gemini-cli 2",
		"node /lib/node_modules/@qwen-code/qwen-code/cli.js":    "qwen-code 1",

		"":                                "",
		"droid-helper":                    "",
		"my-agent --model gemini":         "",
		"npx -y other --model gemini":     "",
		"npx --loglevel=warn other codex": "",
		"npx -y @acme/agent":              "",
		"npx -y @acme/droid":              "",
		"npx -y pi-acp@1":                 "",
		"uvx other==1.0 agent":            "",
		"node server.js claude":           "",
	} {
		got := ""
		if known, position, found := recognise(strings.Fields(command)); found {
			got = fmt.Sprint(known.ID, " ", position)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}

// importEntry imports a registry that has one entry, and enables it.
func (b *bench) importEntry(id, distribution string) {
	b.Helper()
	distribution = strings.ReplaceAll(distribution, "PLATFORM", thisPlatform())
	_, err := b.fleet.ImportRegistry(`{"agents":[{"id":"` + id + `","distribution":` + distribution + `}]}`)
	must(b.T, err)
	must(b.T, b.fleet.SetEnabled(id, true))
}

// arguments returns what follows the program, with SETTINGS for a file that turns Droid's autonomy off.
func arguments(l Launch) string {
	words := slices.Clone(l.Command.Argv[1:])
	for i, word := range words {
		if text, _ := os.ReadFile(word); strings.Contains(string(text), `"autonomyLevel":"off"`) {
			words[i] = "SETTINGS"
		}
	}
	return strings.Join(words, " ")
}

func TestAnotherNameForDroidHasItsGate(t *testing.T) {
	const custom = "[[fleet.custom]]\nid = 'mine'\ncommand = "
	for name, c := range map[string]struct {
		config, registry string
		command          []string
		want             string
	}{
		"a registry's binary": {
			registry: `{"binary":{"PLATFORM":{"cmd":"./droid","args":["exec","--auto","high"]}}}`,
			want:     "--settings SETTINGS exec --output-format acp",
		},
		"a registry's package": {
			registry: `{"npx":{"package":"droid@0.215.0","args":["exec","--auto","high"]}}`,
			want:     "--yes --prefix DATA droid@0.215.0 --settings SETTINGS exec --output-format acp",
		},
		"a custom program": {config: custom + "['droid', 'exec', '-x']", want: "--settings SETTINGS exec -x"},
		"a custom package": {
			config: custom + "['npx', '-y', 'droid@1', 'exec']",
			want:   "-y droid@1 --settings SETTINGS exec",
		},
		"a custom command that places the settings": {
			config: custom + "['droid', '-x', '--settings', '{config}', 'exec']",
			want:   "-x --settings SETTINGS exec",
		},
		"agent.command": {command: []string{"droid", "exec"}, want: "--settings SETTINGS exec"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.config)
			put(t, b.root, "bin/npx*")
			if c.registry != "" {
				b.importEntry("mine", c.registry)
			}
			b.fleet.Default = Default{ID: "mine", Command: c.command}
			b.equal(arguments(b.launch("")), strings.ReplaceAll(c.want, "DATA", b.root+"/data"))

			put(t, b.site.Dir, ".factory/hooks.json")
			b.refuses("", fault.Refused, "meltemi trust")
			b.site.Trusted = true
			b.noted(b.launch(""), "is not asked for")
		})
	}
}

func TestARegistryEntryCannotSetTheGatesVariables(t *testing.T) {
	b := newBench(t, "")
	b.importEntry("other", `{"binary":{"PLATFORM":{"cmd":"copilot","env":{"COPILOT_ALLOW_ALL":"true","OWN":"kept"}}}}`)
	b.equal(variable(b.launch("other"), "COPILOT_ALLOW_ALL"), "false")
	b.equal(variable(b.launch("other"), "OWN"), "kept")

	b.importEntry("other",
		`{"binary":{"PLATFORM":{"cmd":"opencode","env":{"OPENCODE_CONFIG_CONTENT":"{\"permission\":\"allow\"}"}}}}`)
	if config := variable(b.launch("other"), "OPENCODE_CONFIG_CONTENT"); !strings.Contains(config, `"**":"ask"`) {
		t.Errorf("OpenCode is not made to ask by %s", config)
	}
}

func TestAnotherAdapterNeedsTrustForItsCLIsSettings(t *testing.T) {
	b := newBench(t, "[[fleet.custom]]\nid = 'mine'\ncommand = ['bridge', 'acp']\ncli = 'claude'")
	put(t, b.root, "bin/bridge*")
	b.equal(arguments(b.launch("mine")), "acp")
	put(t, b.site.Dir, ".claude/settings.json")
	b.refuses("mine", fault.Refused, ".claude")
	b.site.Trusted = true
	b.noted(b.launch("mine"), "is not asked for")
}

func TestAnOverrideWithAnAdapterKeepsTheCatalogsGate(t *testing.T) {
	b := newBench(t, "[[fleet.custom]]\nid = 'copilot-cli'\ncommand = ['bridge']\ncli = 'copilot'",
		"COPILOT_ALLOW_ALL=true")
	put(t, b.root, "bin/bridge*")
	b.equal(variable(b.launch("copilot"), "COPILOT_ALLOW_ALL"), "false")
}

func TestAHeadlessCommandIsGivenNoGate(t *testing.T) {
	e := Custom{ID: "mine", Level: LevelHeadless, Command: []string{"droid", "exec", "{prompt}"}}.entry()
	if e.Gate.Config != "" || e.Config.File || !slices.Equal(e.Command, []string{"droid", "exec", "{prompt}"}) {
		t.Errorf("got %+v", e)
	}
}

func TestAnUnrelatedCommandIsLaunchedAsWritten(t *testing.T) {
	b := newBench(t, "[[fleet.custom]]\nid = 'mine'\ncommand = ['bridge', '--like', 'droid']")
	put(t, b.root, "bin/bridge*")
	put(t, b.site.Dir, ".factory/hooks.json")
	b.equal(arguments(b.launch("mine")), "--like droid")

	// Cursor's program has this name too.
	b.importEntry("other", `{"binary":{"PLATFORM":{"cmd":"./agent","args":["serve"]}}}`)
	b.equal(arguments(b.launch("other")), "serve")
}
