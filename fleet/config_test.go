package fleet

import (
	"cmp"
	"strings"
	"testing"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

type configFile struct {
	Fleet Config `toml:"fleet"`
	MCP   MCP    `toml:"mcp"`
}

func parse(text string) (file configFile, err error) {
	if err := userfile.DecodeTOML("config.toml", text, &file); err != nil {
		return file, err
	}
	return file, cmp.Or(file.Fleet.Check("config.toml"), file.MCP.Check("config.toml"))
}

const (
	aProfile  = "[[fleet.profile]]\nname = 'p'\nagent = 'claude'\n"
	aProvider = "[[fleet.provider]]\nname = 'lab'\n"
	aServer   = "[[mcp.servers]]\nname = 's'\n"
	aCustom   = "[[fleet.custom]]\nid = 'c'\n"
)

func TestSecretsAreRefusedWithoutBeingShown(t *testing.T) {
	for _, text := range []string{
		aProfile + "env = { ANTHROPIC_API_KEY = 'swordfish' }",
		aProfile + "env = { DB_PASSWORD_2 = 'swordfish' }",
		aProfile + "env = { ANYTHING = 'sk-ant-swordfish-0123' }",
		aProfile + "env = { ANYTHING = '${HOME} ghp_swordfish01234567' }",
		aProfile + "env = { ANYTHING = 'Zq8swordfishT4mKx91LbVn27RcYw05He' }",
		aProfile + `env = { OPENCODE_CONFIG_CONTENT = '{"apiKey":"sk-swordfish-0123456"}' }`,
		aProfile + "env = { HTTPS_PROXY = 'http://me:swordfish@proxy' }",
		aCustom + "command = ['c']\nenv = { MY_TOKEN = 'swordfish' }",
		aProvider + "base-url = 'http://localhost'\nkey = 'swordfish'",
		aProvider + "base-url = 'http://localhost'\nkey = '${A}swordfish'",
		aProvider + "base-url = 'http://me:swordfish@localhost'",
		aServer + "url = 'http://localhost'\nheaders = { Authorization = 'Bearer swordfish' }",
		aServer + "url = 'http://localhost'\nheaders = { x-api-key = 'swordfish' }",
		aServer + "command = ['s', '--token=ghp_swordfish01234567']",
	} {
		_, err := parse(text)
		if !fault.Config.Is(err) || !strings.Contains(err.Error(), "secret") ||
			strings.Contains(err.Error()+fault.From(err).Remedy, "swordfish") {
			t.Errorf("%s\ngave: %v", text, err)
		}
	}
}

func TestOrdinaryValuesAreNotSecrets(t *testing.T) {
	_, err := parse(aProfile + `[fleet.profile.env]
ANTHROPIC_API_KEY = "${WORK_KEY}"
OPENAI_API_KEY = "ollama"
CLAUDE_CONFIG_DIR = "/var/folders/Zq8x0T4mKx91LbVn27RcYw05HeAb12Cd34/sk-something-quite-long"
CLAUDE_CODE_MAX_OUTPUT_TOKENS = "64000"
ANTHROPIC_MODEL = "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M"
COMMIT = "3f3f2cd179d2ae8a3f3f2cd179d2ae8a3f3f2cd1"
GOOGLE_APPLICATION_CREDENTIALS = "~/keys/service.json"
PRICE = "$5 and $${literal}"
` + aServer + "url = 'https://example.com/mcp'\nheaders = { Authorization = 'Bearer ${T}' }")
	must(t, err)
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		aCustom:                                             "c: it has no command",
		aCustom + "command = ['c', '{prompt}']":             "only a headless command",
		aCustom + "command = ['c']\nlevel = 4":              "its level is 4",
		"[[fleet.custom]]\ncommand = ['c']":                 "number 1: it has no name",
		"[[fleet.custom]]\nid = '../c'\ncommand = ['c']":    "cannot be a name",
		"[[fleet.custom]]\nid = 'claude'\ncommand = ['c']":  "alias of claude-code",
		"[[fleet.profile]]\nname = 'codex'\nagent = 'demo'": "means the agent codex-cli",
		"[[fleet.profile]]\nname = 'p'":                     "names no agent",
		aProfile + aProfile:                                 "declared twice",
		aProfile + "autonomy = 'yolo'":                      `autonomy cannot be "yolo"`,
		aProfile + "env = { A = '${B' }":                    "env.A is malformed",
		aProvider + "base-url = 'localhost:11434'":          "not an http or https address",
		aServer: "needs a command",
		aServer + "url = 'http://localhost'\ncommand = 'c'":    "has no command",
		aServer + "url = 'http://localhost'\ntransport = 'ws'": `transport cannot be "ws"`,
		aServer + "command = 3":                                "a command is a string",
	} {
		if _, err := parse(text); !fault.Config.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}

func FuzzVerbatimSurvivesSubstitution(f *testing.F) {
	for _, seed := range []string{"", "${A}", "$${A}", "$$${", "a$", "${"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		substitute(text, strings.ToLower)
		if got, ok := substitute(verbatim(text), strings.ToLower); !ok || got != text {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}

func FuzzMergedJSONIsValid(f *testing.F) {
	f.Add(`{"a":{"b":[1],"c":2},"\u0064":1}`, `{"a":{"b":[2]},"d":{}}`)
	f.Fuzz(func(t *testing.T, base, top string) {
		if !jsonx.Valid([]byte(base)) || !jsonx.Valid([]byte(top)) {
			return
		}
		if merged := jsonx.Merge(base, top); !jsonx.Valid([]byte(merged)) {
			t.Errorf("got %s", merged)
		}
	})
}

func FuzzRegistry(f *testing.F) {
	f.Add(`{"agents":[{"id":"a","distribution":{"npx":{"package":"@s/a@1"},"binary":{"p":{"cmd":"./a"}}}},{"id":"b",` +
		`"distribution":{"uvx":{}}},7]}`)
	f.Fuzz(func(t *testing.T, text string) {
		result, _ := parseRegistry(text, "p")
		for _, r := range result.Imported {
			if e := r.entry("data"); checkName(e.ID) != nil || checkName(e.Command[0]) != nil {
				t.Errorf("imported %+v", e)
			}
		}
	})
}
