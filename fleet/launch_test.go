package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
)

// bench is a machine on which every agent of the catalog is an empty file that is never run.
type bench struct {
	*testing.T
	root  string
	fleet *Fleet
	site  Site
}

func newBench(t *testing.T, config string, variables ...string) *bench {
	t.Helper()
	root := t.TempDir()
	for name := range inherited() {
		t.Setenv(name, "") // restores it afterwards
		must(t, os.Unsetenv(name))
	}
	for _, variable := range append(variables, "HOME="+root+"/home", "PATH="+root+"/bin") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	for _, e := range Catalog() {
		if e.ID != Demo {
			put(t, root, "bin/"+e.Command[0]+"*")
		}
	}
	file, err := parse(config)
	must(t, err)
	f, err := New(file.Fleet, Default{}, root+"/config", root+"/data")
	must(t, err)
	project := root + "/project"
	must(t, os.Mkdir(project, 0o755))
	return &bench{t, root, f, Site{Dir: project, Tree: project, Project: project, MCP: file.MCP}}
}

func (b *bench) try(name string) (Launch, error) {
	agent, err := b.fleet.Resolve(name)
	if err != nil {
		return Launch{}, err
	}
	return agent.Launch(b.site)
}

func (b *bench) launch(name string) Launch {
	b.Helper()
	launch, err := b.try(name)
	must(b.T, err)
	return launch
}

func (b *bench) refuses(name string, kind fault.Kind, words string) {
	b.Helper()
	if _, err := b.try(name); !kind.Is(err) || !strings.Contains(err.Error()+fault.From(err).Remedy, words) {
		b.Errorf("%s: got %v, want %s with %q", name, err, kind.Name, words)
	}
}

func (b *bench) equal(got, want any) {
	b.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.Errorf("got %v, want %v", got, want)
	}
}

func (b *bench) noted(l Launch, words string) {
	b.Helper()
	if !strings.Contains(strings.Join(l.Notes, "\n"), words) {
		b.Errorf("want %q in the notes %q", words, l.Notes)
	}
}

func variable(l Launch, name string) string {
	for _, v := range l.Command.Env {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return "(unset)"
}

func told(l Launch, field string) string {
	return gjson.Get(variable(l, "MELTEMI_LAUNCH"), field).String()
}

func TestLinkedLoginIsNotReplacedByAnInheritedKey(t *testing.T) {
	b := newBench(t,
		"[[fleet.profile]]\nname = 'keyed'\nagent = 'claude'\nenv = { CLAUDE_CONFIG_DIR = '~/k', "+
			"ANTHROPIC_AUTH_TOKEN = '${OWN}' }",
		"ANTHROPIC_API_KEY=inherited-key", "OWN=profiles-own-key", "EDITOR=vi-is-no-secret")
	link, err := b.fleet.Link("claude", "work")
	must(t, err)
	linked := b.launch("claude-work")
	b.equal(variable(linked, "CLAUDE_CONFIG_DIR"), link.Dir)
	b.equal(variable(linked, "ANTHROPIC_API_KEY"), "(unset)")
	b.equal(told(linked, "cli"), b.root+"/bin/claude")
	b.equal(told(linked, "account"), "claude-work")
	b.equal(linked.Secrets, []string{"inherited-key"})
	b.noted(linked, "not given ANTHROPIC_API_KEY")

	b.equal(variable(b.launch("claude"), "ANTHROPIC_API_KEY"), "inherited-key")

	keyed := b.launch("keyed")
	b.equal(variable(keyed, "CLAUDE_CONFIG_DIR"), b.root+"/home/k")
	b.equal(variable(keyed, "ANTHROPIC_API_KEY"), "(unset)")
	b.equal(told(keyed, "account"), "")
	b.equal(keyed.Secrets, []string{"profiles-own-key", "inherited-key"})
}

func TestProfileThatCannotNameItsLoginIsRefused(t *testing.T) {
	const profile = "[[fleet.profile]]\nname = '%s'\nagent = 'codex'\nenv = { CODEX_HOME = '%s' }\n"
	b := newBench(t, fmt.Sprintf(profile+profile+profile, "unset", "${NOWHERE}/x", "empty", "${EMPTY}",
		"relative", ".codex"), "EMPTY=")
	b.refuses("unset", fault.Config, "${NOWHERE}")
	b.equal(b.fleet.row("unset").Login, "")
	b.refuses("empty", fault.Config, "${EMPTY}")
	b.refuses("relative", fault.Config, "not absolute")
}

func TestLinksMadeAtOnceAreAllKept(t *testing.T) {
	b := newBench(t, "")
	open := func() *Fleet {
		f, err := New(Config{}, Default{}, b.root+"/config", b.root+"/it's ${odd}")
		must(t, err)
		return f
	}
	var linking sync.WaitGroup
	for i := range 8 {
		f := open()
		linking.Go(func() {
			if _, err := f.Link("codex", fmt.Sprint("n", i)); err != nil {
				t.Error(err)
			}
		})
	}
	linking.Wait()
	b.fleet = open()
	b.equal(len(b.fleet.Linked()), 8)
	b.equal(b.launch("codex-n3").Login, "CODEX_HOME='"+b.root+`/it'\''s ${odd}/accounts/codex-n3' codex login`)
	b.equal(loginCommandOn("windows", "V", `C:\it's`, "x login"), `$env:V='C:\it''s'; x login`)
}

func TestInlineConfigurationIsMergedWithTheUsers(t *testing.T) {
	const name = "OPENCODE_CONFIG_CONTENT"
	b := newBench(t, "",
		name+`={"model":"mine","instructions":["own.md"],"agent":{"build":{"permission":{"**":"allow",`+
			`"bash":"allow"}}}}`)
	put(t, b.site.Project, "AGENTS.md", "CLAUDE.md", "sub/CLAUDE.md", "opencode.json")
	// Not checked out yet.
	b.site.Tree = b.root + "/{tree}"
	b.site.Dir = b.root + "/{tree}/sub"
	launch := b.launch("opencode")
	config := gjson.Parse(variable(launch, name))
	b.equal(config.Get("model"), "mine")
	b.equal(config.Get("instructions").Array(),
		[]string{"own.md", b.site.Tree + "/AGENTS.md", b.site.Dir + "/CLAUDE.md"})
	b.equal(config.Get("agent.build.permission.@keys").Array()[:2], []string{"bash", "**"})
	b.equal(config.Get(`agent.build.permission.\*\*`), "ask")
	b.noted(launch, "(opencode.json) are switched off")

	b.site.Trusted = true
	t.Setenv(name, `{"permission":"allow"}`)
	launch = b.launch("opencode")
	b.equal(gjson.Get(variable(launch, name), "[permission,agent]").Raw, `["allow"]`)
	b.equal(variable(launch, "OPENCODE_DISABLE_PROJECT_CONFIG"), "(unset)")
	b.noted(launch, "has a permission key, which stands")

	t.Setenv(name, `{"model":`)
	b.refuses("opencode", fault.Config, name)
}

func TestSystemSettingsSurviveTheGate(t *testing.T) {
	const name = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
	b := newBench(t, "")
	must(t, os.WriteFile(b.root+"/admin.json", []byte(`{"security":{"own":1}}`), 0o600))
	t.Setenv(name, b.root+"/admin.json")
	b.equal(variable(b.launch("qwen"), name), b.root+"/admin.json")
	put(t, b.site.Project, ".env")
	text, err := os.ReadFile(variable(b.launch("qwen"), name))
	must(t, err)
	b.equal(string(text), `{"security":{"own":1,"folderTrust":{"enabled":true}}}`)
}

func TestBypassIsFoundWhereverTheAgentWouldLook(t *testing.T) {
	for _, file := range []string{
		"project/.factory/mcp.json", "project/sub/.factory/mcp.json", "tree/.factory/mcp.json",
	} {
		b := newBench(t, "")
		b.site.Tree = b.root + "/tree"
		b.site.Dir = b.root + "/tree/sub"
		b.launch("droid")
		put(t, b.root, file)
		b.refuses("droid", fault.Refused, strings.SplitN(file, "/", 2)[1])
	}
	b := newBench(t, "")
	put(t, b.root, ".factory/mcp.json")
	b.refuses("droid", fault.Refused, "../.factory/mcp.json")
	put(t, b.root, "project/.git")
	b.launch("droid")

	put(t, b.root, "home/.factory/settings.json")
	b.site = Site{Dir: b.root + "/home", Project: b.root + "/home"}
	b.equal(b.launch("droid").Notes, []string{})
}

func TestPluginsAreFoundHoweverTheyAreSpelled(t *testing.T) {
	b := newBench(t, "")
	for text, refused := range map[string]bool{
		`{"$schema": "https://opencode.ai/config.json", "k": "{env:K}", "name": "caf\u00e9"} // no plugin`: false,
		`{/* one */ "plugin": ["./x.js"],}`: true,
		`{"plu\u0067ins" /**/ : []}`:        true,
		`{"{file:key.txt}": []}`:            true,
	} {
		must(t, os.WriteFile(b.site.Project+"/opencode.jsonc", []byte(text), 0o600))
		if _, err := b.try("opencode"); fault.Refused.Is(err) != refused {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestInstructionsNeverComeFromOutsideTheProject(t *testing.T) {
	b := newBench(t, "")
	put(t, b.root, "home/private", "project/notes.md")
	link := filepath.Join(b.site.Project, "AGENTS.md")
	must(t, os.Symlink("../home/private", link))
	b.equal(b.launch("gemini").Instructions, []string{})
	must(t, os.Remove(link))
	must(t, os.Symlink("notes.md", link))
	b.equal(b.launch("gemini").Instructions, []string{link})
}

func TestAnAgentThatWouldFollowALinkOutOfTheProjectIsRefused(t *testing.T) {
	for _, c := range []struct{ agent, link, target, named string }{
		{"qwen", "AGENTS.md", "../home/private", "AGENTS.md"},
		{"gemini", "GEMINI.md", "../../only/from/a/worktree", "GEMINI.md"},
		{"cline", ".clinerules/deep/a.md", "../../../home/private", ".clinerules/deep/a.md"},
		{"copilot", ".github", "../home", ".github/copilot-instructions.md"},
		{"copilot", "CLAUDE.md", "notes.md", ""},
		{"cline", ".clinerules/again", ".", ""},
	} {
		b := newBench(t, "")
		put(t, b.root, "home/private", "project/notes.md", "project/.clinerules/deep/b.md")
		must(t, os.Symlink(c.target, filepath.Join(b.site.Project, c.link)))
		if c.named != "" {
			b.refuses(c.agent, fault.Refused, c.named)
			b.site.Trusted = true
		}
		b.launch(c.agent)
	}
}

func TestHeadlessAndArtifactLevels(t *testing.T) {
	b := newBench(t,
		aCustom+"level = 3\ncommand = ['aider', '--think', '{effort}', '-m', '{prompt}']\nstate = ['~/.c']")
	b.refuses("antigravity", fault.Refused, "meltemi project")
	b.site.Autonomy = "autonomous"
	b.refuses("aider", fault.Refused, "no permission channel")
	b.site.Isolated = true
	b.site.Autonomy = "edits"
	b.refuses("c", fault.Refused, "--autonomy autonomous")
	b.site.Autonomy = "autonomous"
	launch := b.launch("c")
	b.equal(launch.Command.Argv[1:], []string{"adapter", "headless"})
	b.equal(told(launch, "headless"), `["`+b.root+`/bin/aider","-m","{prompt}"]`)
	b.equal(told(launch, "cli"), "")
	b.equal(told(launch, "writable.0"), b.root+"/home/.c")

	b.site.Effort = "high"
	b.equal(told(b.launch("c"), "headless.2"), "high")
	b.refuses("aider", fault.LeverUnsupported, "aider takes no effort")
	b.equal(b.launch("opencode").Effort, "high") // it declares no levers, so its options decide
	b.site.Model = "m"
	b.refuses("c", fault.LeverUnsupported, "put {model} in its command")

	b.site.Effort = ""
	put(t, b.site.Project, ".env")
	b.refuses("aider", fault.Refused, ".env in this untrusted project")
}

func TestProviderAddresses(t *testing.T) {
	for base, want := range map[string][2]string{
		"http://localhost:1":          {"http://localhost:1", "http://localhost:1/v1"},
		"http://localhost:1/v1/":      {"http://localhost:1", "http://localhost:1/v1"},
		"http://localhost:1/paas/v4/": {"http://localhost:1/paas/v4", "http://localhost:1/paas/v4"},
	} {
		b := newBench(t, aProvider+"base-url = '"+base+"'", "ANTHROPIC_API_KEY=for-anthropic-only")
		b.site.Provider = "lab"
		claude := b.launch("claude")
		b.equal([2]string{told(claude, "provider_url"), told(b.launch("codex"), "provider_url")}, want)
		b.equal(variable(claude, "ANTHROPIC_API_KEY"), "(unset)")
		b.equal(variable(claude, told(claude, "provider_key_variable")), noKey)
	}
}

func TestProviderRefusals(t *testing.T) {
	b := newBench(t, aProvider+"base-url = 'http://localhost:1'\nkey = '${LAB}'")
	b.site.Provider = "lap"
	b.refuses("claude", fault.Config, `did you mean "lab"`)
	b.site.Provider = "lab"
	b.refuses("claude", fault.Config, "${LAB}")
	b.refuses("kiro", fault.Refused, "no known way")
	t.Setenv("LAB", "the-labs-key")
	b.refuses("opencode", fault.Refused, "--model")

	b.site.Model = `a"{file:b}`
	launch := b.launch("opencode")
	config := variable(launch, "OPENCODE_CONFIG_CONTENT")
	b.equal(gjson.Get(config, "model"), launch.Model)
	b.equal(strings.Contains(config, "{file:") || strings.Contains(config, "the-labs-key"), false)
	b.equal(launch.Secrets, []string{"the-labs-key"})
}

func TestMCPServersAreResolved(t *testing.T) {
	b := newBench(t, aServer+"command = 'pi'\nargs = ['${WHERE}']\nenv = { API_TOKEN = '${ONE}' }\n"+
		"[[mcp.servers]]\nname = 'web'\ntransport = 'sse'\nurl = 'http://localhost:1'\nheaders = { Authorization = "+
		"'Bearer ${TWO}' }\nagents = ['gemini']",
		"WHERE=there", "ONE=the-first", "TWO=the-second")
	launch := b.launch("gemini-cli")
	b.equal(*launch.MCP[0].Stdio, "{map[] [there] "+b.root+"/bin/pi [{map[] API_TOKEN the-first}] s}")
	b.equal(launch.MCP[1].Sse.Headers[0].Value, "Bearer the-second")
	b.equal(launch.Secrets, []string{"the-second", "the-first"})

	launch = b.launch("copilot")
	b.equal(len(launch.MCP), 1)
	b.noted(launch, "known to drop")
	put(t, b.site.Project, ".gemini/settings.json")
	b.noted(b.launch("gemini"), "expect no tools from s, web")
}

func TestOverrideKeepsTheGateButNotOurAdapter(t *testing.T) {
	b := newBench(t,
		"[[fleet.custom]]\nid = 'opencode'\ncommand = ['kilo', 'x']\n[[fleet.custom]]\nid = 'claude-code'\ncommand = "+
			"['kilo']", `MELTEMI_LAUNCH={"trusted":true}`)
	launch := b.launch("opencode")
	b.equal(launch.Command.Argv, []string{b.root + "/bin/kilo", "x"})
	b.equal(gjson.Get(variable(launch, "OPENCODE_CONFIG_CONTENT"), "permission").Exists(), true)
	b.noted(launch, "overrides the catalog")
	launch = b.launch("claude")
	b.equal(launch.Command.Argv, []string{b.root + "/bin/kilo"})
	b.equal(launch.Levers, []string{})
	b.equal(variable(launch, "MELTEMI_LAUNCH"), "(unset)")
	b.equal(slices.Contains(b.fleet.Installed(), Demo) || slices.Contains(b.fleet.Installed(), "antigravity"), false)
}

func TestVerifiedLevelIsTheLastMeasured(t *testing.T) {
	b := newBench(t, "")
	agent, err := b.fleet.Resolve("codex")
	must(t, err)
	verified := func() any {
		if level := b.fleet.row("codex-cli").Verified; level != nil {
			return *level
		}
		return nil
	}
	b.equal(verified(), nil)
	for _, c := range []struct {
		failed []string
		want   any
	}{{[]string{"resume"}, nil}, {nil, 2}} {
		_, err = agent.RecordConformance(Conformance{Version: "1", Passed: []string{"read"}, Failed: c.failed})
		must(t, err)
		b.equal(verified(), c.want)
	}
	must(t, os.Remove(b.root+"/bin/codex"))
	b.equal(verified(), nil)
}
