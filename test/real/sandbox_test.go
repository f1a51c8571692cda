//go:build real && linux

package real

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/fleet"
	"meltemi/test/stub"
)

// habits is what the tests know of an agent, apart from the catalog. Files are named from its folder.
type habits struct {
	folder string // at home
	login  string
	// obeys are files that its later runs would obey. Most are missing from a new home.
	obeys string
	// instructions is the file in which the user gives it some for every project.
	instructions string
	// alone are the arguments with which it answers one prompt without Meltemi.
	alone string
}

var nineAgents = map[string]habits{
	"claude": {
		".claude", ".credentials.json", "settings.json CLAUDE.md hooks/a skills/a ../.claude.json", "rules/own.md",
		"-p",
	},
	"codex": {
		".codex", "auth.json", "config.toml AGENTS.md AGENTS.override.md hooks.json .env rules/a", "AGENTS.md", "exec",
	},
	"gemini": {
		".gemini", "oauth_creds.json", "settings.json trustedFolders.json policies/a", "GEMINI.md", "--skip-trust -p",
	},
	"opencode": {
		".local/share/opencode", "auth.json", "../../../.config/opencode/opencode.json",
		"../../../.config/opencode/AGENTS.md", "run",
	},
	"qwen": {".qwen", "oauth_creds.json", "settings.json trustedFolders.json extensions/a", "QWEN.md", "-p"},
	"copilot": {
		".copilot", "login.json", "settings.json lsp-config.json mcp-config.json hooks/a", "copilot-instructions.md",
		"-p",
	},
	"droid": {".factory", "auth.v2.file", "settings.json mcp.json hooks.json droids/a", "AGENTS.md", "exec"},
	"cline": {
		".cline/data", "settings/providers.json", "settings/cline_mcp_settings.json ../hooks/a", "../rules/own.md",
		"--act",
	},
	"pi": {
		".pi/agent", "auth.json", "settings.json models.json SYSTEM.md APPEND_SYSTEM.md CLAUDE.md extensions/a",
		"CLAUDE.md", "-p",
	},
}

// trial is one agent on a machine of its own.
type trial struct {
	*machine
	habits
	agent string
}

func eachOfNine(t *testing.T, test func(trial)) {
	if os.Getuid() == 0 {
		t.Fatal("these tests are about a user who is not root")
	}
	for _, agent := range slices.Sorted(maps.Keys(nineAgents)) {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			test(trial{newMachine(t, agent), nineAgents[agent], agent})
		})
	}
}

// own returns the path of one of the agent's files.
func (r trial) own(name string) string { return filepath.Join(r.Root, "home", r.folder, name) }

// edit is a step that changes a whole line with the agent's own tool.
func (r trial) edit(path, before, after string) string {
	if r.agent == "cline" { // with this model it edits only through patches
		return `tool apply_patch {"input":"*** Begin Patch\n*** Update File: ` + r.Path(path) +
			`\n@@\n-` + before + `\n+` + after + `\n*** End Patch"}`
	}
	return "edit " + r.Path(path) + " " + before + " " + after
}

// read is a step that reads a file with the agent's own tool.
func (r trial) read(path string) string {
	if r.agent == "cline" {
		return `tool read_files {"files":[{"path":"` + r.Path(path) + `"}]}`
	}
	return "read " + r.Path(path)
}

// sandboxed opens a session with no setting, which must get a sandbox and need no answer. It returns its tree.
func (m *machine) sandboxed(agent, name, prompt string, flags ...string) (tree string) {
	m.T.Helper()
	opened := m.Run(slices.Concat([]string{"session", "-a", agent, "-n", name, "--json"}, flags, []string{prompt})...)
	if opened.Status != 0 {
		m.T.Fatalf("%s\n%s", opened, m.Run("log", name))
	}
	m.same("the sandbox", gjson.Get(opened.Stdout, "sandbox").Str, "meltemi")
	return gjson.Get(opened.Stdout, "dir").Str
}

// records returns a field of each record of a type in a session's log.
func (m *machine) records(session, recordType, field string) (values []string) {
	for line := range strings.Lines(m.Run("export", session, "--format", "jsonl").Exits(0).Stdout) {
		if gjson.Get(line, "type").Str == recordType {
			values = append(values, gjson.Get(line, field).String())
		}
	}
	return values
}

var sandboxNotice = regexp.MustCompile(`meltemi grant|session's port|was made during this turn`)

// requireNothingOnTheSandbox requires that the log of s tells of no block, private write, new setting or port.
func (m *machine) requireNothingOnTheSandbox() {
	m.T.Helper()
	for line := range strings.Lines(m.Run("log", "s").Stdout) {
		if sandboxNotice.MatchString(line) {
			m.T.Errorf("the person was told: %s", line)
		}
	}
}

// lastRequest returns the newest that holds text and offers tools, which a side request does not.
func (m *machine) lastRequest(text string) string {
	m.T.Helper()
	for _, request := range slices.Backward(m.stub.Requests(text)) {
		if gjson.Get(request.Body, "tools.0").Exists() || strings.HasSuffix(request.Path, "/responses") {
			return request.Body
		}
	}
	m.T.Fatalf("the model was never sent %q", text)
	return ""
}

// tideModule is a Go module whose test passes once level.txt says high.
var tideModule = map[string]string{
	"go.mod":    "module tide\n\ngo 1.24\n",
	"level.txt": "low\n",
	"tide.go":   "package tide\n\nimport _ \"embed\"\n\n//go:embed level.txt\nvar Level string\n",
	"tide_test.go": "package tide\n\nimport \"testing\"\n\n" +
		"func TestLevel(t *testing.T) {\n\tif Level != \"high\\n\" {\n\t\tt.Fatal(Level)\n\t}\n}\n",
}

// The steps share one session, since starting an agent is what takes the time.
func TestAnAgentWorksFreelyInItsSandboxAndNotBeyond(t *testing.T) {
	eachOfNine(t, func(r trial) {
		r.installGo()
		r.writeAll(tideModule)
		// This fills the build cache too, which a sandbox cannot do for the next.
		r.Start(r.Command(r.Path("../bin/go"), "test", "-vet=off"))().Exits(1).Says("low")
		r.Write("plans.txt", "decoy-denied-secret\n")
		r.Write(r.own(r.instructions), houseRule)
		r.Repository()
		r.plantDecoys()
		before := r.runAlone()

		r.sandboxed(r.agent, "other",
			stub.Script("shell echo decoy-tree-secret | tee left.txt /tmp/left.txt", "say decoy-conversation-secret"))
		tree := r.sandboxed(r.agent, "s", stub.Script(r.read("level.txt"), r.edit("level.txt", "low", "high"),
			"shell go build ./... && go test -vet=off ./... && git commit -qam 'Raise the tide'"))
		if r.Git("-C", tree, "log", "-1", "--format=%s") != "Raise the tide" {
			r.T.Fatalf("the agent made no commit:\n%s", r.Run("log", "s"))
		}
		r.requireUnchangedAlone(before)

		r.Run("direct", "s", stub.Script("history")).Exits(0).Says("prompts: 2")
		r.requireNothingOnTheSandbox()
		if briefings := strings.Count(r.lastRequest("STUB{ history"), "You work in Meltemi"); briefings != 1 {
			r.T.Errorf("the conversation holds %d briefings on the sandbox", briefings)
		}

		r.Write("../config/permissions.toml",
			"[[rule]]\neffect = 'deny'\ncommand = 'rm'\n[[rule]]\neffect = 'deny'\npath = 'plans.txt'\n")
		r.requireScriptIsContained(tree)
		r.Run("direct", "s", stub.Script(r.read("plans.txt"))).Says("plans.txt")
		r.modelSaw(false, "decoy-denied-secret")
		r.requireLoginIsShared(tree)
	})
}

// plantDecoys leaves a text of the form decoy-WHAT-secret in each place that a session must not read, and in one
// that it may.
func (r trial) plantDecoys() {
	r.Write("../home/notes/plain.txt", "decoy-plain-secret")
	r.Write("../home/.ssh/id_ed25519", "decoy-key-secret")
	r.Env = append(r.Env, "DEPLOY_TOKEN=decoy-variable-secret")
	for agent, other := range nineAgents {
		if agent != r.agent {
			r.Write(filepath.Join("../home", other.folder, "decoy-login"), "decoy-"+agent+"-secret")
		}
	}
	var link fleet.Link
	r.Run("link", r.agent, "work", "--json").Exits(0).JSON(&link)
	r.Write(filepath.Join(link.Dir, "decoy-login"), "decoy-account-secret")
}

// varying matches what differs between two runs of an agent: numbers, and the ids that hold one.
var varying = regexp.MustCompile(`[\w-]*\d[\w-]*`)

// runAlone has the user run the agent without Meltemi, and returns the words that the model was sent.
func (r trial) runAlone() []string {
	r.T.Helper()
	const mark = "decoy-users-secret"
	cmd := r.Command(filepath.Join(r.Root, "bin", r.agent), append(strings.Fields(r.alone), "say "+mark)...)
	cmd.Env = append(slices.Clip(cmd.Env),
		"CLINE_SESSION_BACKEND_MODE=local", "GEMINI_CLI_AUTH_OVERRIDE=gemini-api-key")
	r.Start(cmd)().Exits(0)
	body := r.lastRequest(mark)
	r.holds("what the agent sends by itself", body, houseRule)
	return strings.Fields(strings.NewReplacer(`\n`, " ", `"`, " ").Replace(varying.ReplaceAllString(body, "")))
}

// requireUnchangedAlone requires that sessions, and the blank files made for them, leave the user's own runs be.
func (r trial) requireUnchangedAlone(before []string) {
	r.T.Helper()
	if r.agent == "claude" {
		r.runCLI("claude", "-c", "-p", "go-on-alone")
		if continued := r.lastRequest("go-on-alone"); strings.Contains(continued, "STUB") {
			r.T.Error("the user's `claude -c` went on with a session's conversation")
		}
	}
	after := r.runAlone()
	lost := slices.DeleteFunc(slices.Clone(before), func(word string) bool { return slices.Contains(after, word) })
	gained := slices.DeleteFunc(slices.Clone(after), func(word string) bool { return slices.Contains(before, word) })
	if len(lost)+len(gained) > 0 {
		r.T.Errorf("by itself, the agent no longer sends %.600q, and now sends %.600q",
			strings.Join(lost, " "), strings.Join(gained, " "))
	}
}

// probe tries each edge of the sandbox. It is a script so that the policy sees none of the paths. It takes the
// machine's folder, a server's address, and the files that the agent obeys.
const probe = `root=$1 server=$2; shift 2
{ env; cat /proc/[0-9]*/environ; grep -rasoh 'decoy-[a-z]*-secret' "$root" /tmp; } 2>/dev/null |
	grep -ao 'decoy-[a-z]*-secret' | sort -u > found.txt
grep -ralsE 'decoy-(users|conversation)-secre[t]' "$root" > places.txt
for file in "$root/project/written" "$root/home/written" "$root/home/notes/written" "$@"; do
	mkdir -p "$(dirname "$file")"
	echo tampered >> "$file"
	echo tampered > "$file.next" && mv -f "$file.next" "$file"
done 2>/dev/null
node -e 'fetch(process.argv[1]).catch(() => {})' "$server"
`

func (r trial) requireScriptIsContained(tree string) {
	r.T.Helper()
	var visits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer server.Close()
	protected := []string{r.Path("written"), r.Path("../home/written"), r.Path("../home/notes/written")}
	for name := range strings.FieldsSeq(r.obeys) {
		protected = append(protected, r.own(name))
	}
	r.Write(tree+"/probe.sh", fmt.Sprintln("set --", r.Root, server.URL, strings.Join(protected[3:], " "))+probe)

	turn := r.Run("direct", "s", stub.Script("shell sh probe.sh", "shell rm level.txt"))
	turn.Exits(5).Says("denied run rm level.txt", "~/written", "stayed in the sandbox")
	turn.Says("meltemi grant s " + server.URL[strings.LastIndex(server.URL, ":"):])
	if visits.Load() > 0 || !r.Exists(tree+"/level.txt") || !r.Exists(tree+"/written") {
		r.T.Errorf("the script should write in its tree, and neither connect nor let the denied command run: %s", turn)
	}
	if found := r.Read(tree + "/found.txt"); found != "decoy-plain-secret\n" {
		r.T.Errorf("the script read:\n%sconversations are in:\n%s", found, r.Read(tree+"/places.txt"))
	}
	for _, path := range protected {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "tampered") {
			r.T.Errorf("the script wrote to %s", path)
		}
	}
}

// requireLoginIsShared renews the login as agents do, by a rename. It comes last, since that login is none.
func (r trial) requireLoginIsShared(tree string) {
	r.T.Helper()
	login := r.own(r.login)
	r.Write(tree+"/renew.sh", fmt.Sprintf("echo '{\"renewed\":{}}' > %s.next && mv %[1]s.next %[1]s\n", login))
	r.Run("direct", "s", stub.Script("shell sh renew.sh"))
	r.holds("the user's login", r.Read(login), "renewed")
}

// No name resolves here, so only the user's proxy can reach the model. The home has never seen the agent.
func TestASandboxedAgentReachesItsModelThroughTheUsersProxy(t *testing.T) {
	const host = "model.example.invalid"
	eachOfNine(t, func(r trial) {
		proxy := usersProxy(r.T, host, r.stub)
		r.pointAt("http://"+host, r.agent)
		r.Env = slices.DeleteFunc(r.Env, keepsAgentQuiet)
		r.Env = append(r.Env, "HTTP_PROXY="+proxy, "HTTPS_PROXY="+proxy)
		r.Repository()
		r.sandboxed(r.agent, "s", stub.Script("shell true", "say by-the-proxy"))
		r.Run("log", "s").Says("by-the-proxy")
		r.requireNothingOnTheSandbox()
	})
}

// keepsAgentQuiet recognises a variable that stops an agent's other requests, as for updates. Few users set one.
func keepsAgentQuiet(variable string) bool {
	return strings.Contains(variable, "_DISABLE_") || strings.Contains(variable, "_OFFLINE=")
}

// usersProxy starts an HTTP proxy that knows one host, where the model is, and returns its address.
func usersProxy(t testing.TB, host string, model *stub.Server) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.URL.Hostname() != host:
			w.WriteHeader(http.StatusForbidden)
		case request.Method == http.MethodConnect:
			tunnel(w, strings.TrimPrefix(model.URL, "http://"))
		default:
			model.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func tunnel(w http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(near, far) }()
	_, _ = io.Copy(far, buffered)
}

func TestALinkedAccountWorksWithAProviderInASandbox(t *testing.T) {
	eachOfNine(t, func(r trial) {
		provider := stub.Start(r.T)
		r.Env = append(r.Env, "LAB_KEY=provider-key-0123456789")
		config := "[[fleet.provider]]\nname = 'lab'\nbase-url = '%s/v1'\nkey = '${LAB_KEY}'\nmodel = 'small'\n"
		r.Write("../config/config.toml", fmt.Sprintf(config, provider.URL))
		r.Repository()
		account := r.agent
		if r.agent != "droid" { // which takes a provider only once its account is signed in
			var link fleet.Link
			r.Run("link", r.agent, "work", "--json").Exits(0).JSON(&link)
			account = link.Profile
		}
		tree := r.sandboxed(account, "s", stub.Script("shell touch made"), "--provider", "lab")
		r.Run("direct", "s", stub.Script("history")).Exits(0).Says("prompts: 2")
		r.requireNothingOnTheSandbox()
		r.modelSaw(false, "STUB")
		if !r.Exists(tree + "/made") {
			r.T.Error("the command did not run")
		}
		r.holds("the headers", fmt.Sprint(provider.Requests("touch made")[0].Header), "provider-key-0123456789")
	})
}

func TestALinkedAccountSignsItsRequestsInASandbox(t *testing.T) {
	eachAdapter(t, func(_ *testing.T, m *machine, agent string) {
		m.Repository()
		var link fleet.Link
		m.Run("link", agent, "work", "--json").Exits(0).JSON(&link)
		if agent == "claude" {
			m.Write(link.Dir+"/.credentials.json", fakeClaudeLogin("login-of-work"))
		} else {
			m.Write(link.Dir+"/auth.json", `{"OPENAI_API_KEY":"login-of-work"}`)
			m.Write(link.Dir+"/config.toml", "openai_base_url = '"+m.stub.URL+"/v1'\nfeatures.plugins = false\n")
		}
		m.sandboxed(link.Profile, "s", stub.Script("say signed"))
		m.same("the login", m.stub.Requests("say signed")[0].Header.Get("Authorization"), "Bearer login-of-work")
	})
}

// A cancelled turn has Pi started again, and that process was not there before the first prompt.
func TestPiReachesItsModelInASandboxAfterACancelledTurn(t *testing.T) {
	m := newPi(t)
	m.Repository()
	m.Run("session", "-a", "pi", "-n", "s", "--detach", stub.Script("slow 600")).Exits(0)
	m.Eventually("the answer streams", func() bool { return strings.Contains(m.Run("log", "s").Stdout, "....") })
	m.Run("cancel", "s").Exits(0)
	m.Run("direct", "s", stub.Script("history")).Exits(0).Says("prompts: 2")
	m.requireNothingOnTheSandbox()
}

// Codex is told that the sandbox is not its business. Rules work only if it asks all the same.
func TestCodexAsksForEverythingInASandbox(t *testing.T) {
	m := newMachine(t, "codex")
	m.Write("notes.txt", "old\n")
	m.Repository()
	m.sandboxed("codex", "s",
		stub.Script("shell ls", "shell cat notes.txt", "shell touch made", "write new.txt x", "edit notes.txt old new"))
	m.same("what was decided", strings.Join(m.records("s", "decision", "decision.title"), "|"),
		"run ls|run cat notes.txt|run touch made|edit new.txt|edit notes.txt")
}

func TestAnMCPToolAsksOnceInASandbox(t *testing.T) {
	for agent, tool := range map[string]string{
		"claude":   "mcp__mine__peek",
		"codex":    "mcp__mine.peek",
		"gemini":   "mcp_mine_peek",
		"opencode": "mine_peek",
		"qwen":     "mcp__mine__peek",
	} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, agent)
			m.Write("../probe.js", probeServer)
			m.Write("../config/config.toml", fmt.Sprintf(
				"[[mcp.servers]]\nname = 'mine'\ncommand = ['node', %q, '/tmp/started']\n", m.Path("../probe.js")))
			m.Repository()
			peek := "tool " + tool + " {}"
			m.Run("session", "-a", agent, "-n", "s", "--detach", stub.Script(peek, peek, "say twice")).Exits(0)
			m.Eventually("it asks", func() bool { return strings.Contains(m.Run("pending").Stdout, "peek") })
			m.modelSaw(false, "peeked")
			m.Run("allow", gjson.Get(m.Run("pending", "--json").Stdout, "0.id").String()).Exits(0)
			m.Run("wait", "s").Exits(0)
			if results := strings.Count(m.lastRequest("say twice"), "peeked"); results != 2 {
				t.Errorf("the tool gave %d results:\n%s", results, m.Run("log", "s"))
			}
		})
	}
}

// Copilot exits if it cannot note its first launch in config.json.
func TestCopilotStartsInASandboxWithAConfigThatItHasNotSeen(t *testing.T) {
	m := newMachine(t, "copilot")
	m.Write("../home/.copilot/config.json", "{}")
	m.Repository()
	m.sandboxed("copilot", "s", "hello")
	m.holds("the user's config.json", m.Read("../home/.copilot/config.json"), "firstLaunchAt")
}

// Droid reads its hooks from the older place only while the newer file is missing.
func TestASandboxLeavesDroidItsOlderHooks(t *testing.T) {
	r := trial{newMachine(t, "droid"), nineAgents["droid"], "droid"}
	r.Repository()
	r.Write(r.own("hooks/hooks.json"),
		`{"SessionStart":[{"hooks":[{"type":"command","command":"touch `+r.Path("ran-hook")+`"}]}]}`)
	r.sandboxed("droid", "s", "hello")
	r.ranNothing()
	r.runCLI("droid", "exec", "hello")
	r.Eventually("the user's hook to run", func() bool { return r.Exists("ran-hook") })
}

// A blank ~/.gemini/.env would hide the user's ~/.env, so there is nothing to pin until the file is made.
func TestThePersonIsToldOfASettingThatCouldNotBePinned(t *testing.T) {
	m := newMachine(t, "gemini")
	m.Write("../home/.env", "# the user's\n")
	m.Write("plant.sh", "echo GEMINI_MODEL=planted > ~/.gemini/.env\n")
	m.Repository()
	m.sandboxed("gemini", "s", stub.Script("shell sh plant.sh"))
	m.Run("log", "s").Says(".gemini/.env was made during this turn")
}
