//go:build real && linux

package real

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
	"meltemi/test/harness"
	"meltemi/test/stub"
)

func TestAdapterTurnAsksAndObeys(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		m.Write("notes.txt", "old\n")
		m.Write("../config/permissions.toml", `
			[[rule]]
			effect = "allow"
			command = ["sleep", "touch", "true"]
			[[rule]]
			effect = "deny"
			command = "mkdir"
			[[rule]]
			effect = "deny"
			path = "secret/**"`)
		m.Run("session", "-a", agent, "-n", "s", "--autonomy", "edits", stub.Script(
			"think pondering", "shell sleep 1; touch slow; true", "shell mkdir denied", "read "+m.Path("notes.txt"),
			"edit "+m.Path("notes.txt")+" old new", "write "+m.Path("secret/key")+" no", "say all done",
		)).Exits(0).Says("all done").Omits("without asking")
		if !m.Exists("slow") || m.Exists("denied") || m.Exists("secret/key") || m.Read("notes.txt") != "new\n" {
			t.Errorf("the agent should have done what was allowed, and only that:\n%s", m.Run("log", "s"))
		}
		log := m.Run("export", "s", "--format", "jsonl").Says(`"agent_thought_chunk"`, `"oldText":"old`,
			`"usage_update"`).Stdout
		if strings.Count(log, `"text":"done"`) != 1 {
			t.Errorf("the answer should be in the log once:\n%s", log)
		}
		m.Run("direct", "s", stub.Script("shell mkdir denied", "history")).Exits(0).Says("prompts: 2")
		if m.Exists("denied") {
			t.Error("the gate should hold after a resume")
		}
	})
}

func TestAdapterCarriesTheWholeConversation(t *testing.T) {
	const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
	const options = `"options":[{"label":"ebb","description":"out"},{"label":"flood","description":"in"}]`
	steps := map[string][]string{
		"claude": {
			`tool TaskCreate {"subject":"chart it","description":"d"}`,
			`tool TaskUpdate {"taskId":"1","status":"in_progress"}`,
			`tool AskUserQuestion {"questions":[{"question":"Which tide?","header":"Tide","multiSelect":false,` +
				options + `}]}`,
			`tool mcp__probe__peek {}`,
		},
		"codex": {
			`tool update_plan {"plan":[{"step":"chart it","status":"in_progress"}]}`,
			`tool request_user_input {"questions":[{"id":"tide","question":"Which tide?","header":"Tide",` +
				options + `}]}`,
			`tool mcp__probe.peek {}`,
		},
	}
	answered := map[string]string{"claude": `\"Which tide?\"=\"flood\"`, "codex": `{\"answers\":[\"flood\"]}`}
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		e := m.edit(agent, agentside.Config{}).allow(`{"answer":"flood"}`).open(m.passedProbe("probe"))
		m.holds("the version", m.runCLI(agent, "--version").Stdout, e.hello.Get("agentInfo.version").Str)
		m.holds("the sign-in method", e.hello.Get("authMethods.0._meta.terminal-auth").Raw,
			m.Path("../bin/"+agent), `"login"`)

		e.play(steps[agent]...)
		m.holds("the plan", e.seen("plan", "entries"), `"chart it"`, `"in_progress"`)
		m.holds("the requests", e.asked("name"), "mcp__probe__peek")
		m.modelSaw(true, answered[agent], "peeked-passed")

		e.play("write " + m.Path("new.txt") + " fresh")
		m.holds("the request", e.asked("@this"), `"kind":"edit"`,
			`"locations":[{"path":"`+m.Path("new.txt"), `"newText":"fresh\n"`)
		e.play("shell mkdir sub && cd sub", "shell echo \"it's\" $HOME > here")
		got := e.asked("rawInput.command")
		if got != `mkdir sub && cd sub|echo "it's" $HOME > here` || !m.Exists("here") {
			t.Errorf("commands should arrive as written, and each start in the session's folder: %s", got)
		}

		answer := e.must("session/prompt",
			e.promptOf(stub.Script("say seen"), `{"type":"image","mimeType":"image/png","data":"`+pixel+`"}`,
				`{"type":"resource","resource":{"uri":"file:///chart.txt","text":"embedded-soundings"}}`))
		m.modelSaw(true, "image/png", "embedded-soundings")
		if usage := answer.Get("usage"); usage.Get("inputTokens").Int() != 100 ||
			usage.Get("outputTokens").Int() != 20 {
			t.Errorf("the answer should carry this turn's one request, not %s", usage)
		}

		_, refusal := e.call("session/prompt", e.promptOf(stub.Script("fail 429")))
		if refusal == nil || !strings.Contains(string(refusal.Data), `"rate_limit"`) {
			t.Errorf("want a rate limit, got %+v", refusal)
		}
		e.play("say still-here")
		m.holds("the text", e.seen("agent_message_chunk", "content.text"), "still-here")
	})
}

func TestAdapterLevers(t *testing.T) {
	second := map[string][2]string{"claude": {"sonnet", "claude-sonnet"}, "codex": {"gpt-5.5", "gpt-5.5"}}
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		m.Run("session", "-a", agent, "--model", "not-announced-1", "--effort", "high",
			stub.Script("say first-prompt")).Exits(0)
		sent := m.sentFor("first-prompt")
		if sent.Model != "not-announced-1" || !strings.Contains(sent.Body, `"effort":"high"`) {
			t.Errorf("the levers did not reach the model: %s", sent.Model)
		}
		m.Run("session", "-a", agent, "--effort", "enormous", "unsent-prompt").Exits(3).Says("enormous")
		m.modelSaw(false, "unsent-prompt")

		e := m.edit(agent, agentside.Config{}).open()
		e.play("say warm")
		e.set("model", second[agent][0])
		for _, effort := range e.set("effort", "low").Get("configOptions.1.options.#.value").Array() {
			m.holds("the options", e.set("effort", effort.Str).Get("configOptions.#.currentValue").Raw,
				second[agent][0], effort.Raw)
		}
		e.set("effort", "xhigh")
		e.asks(map[string]string{"claude": "Bash", "codex": "exec_command"}[agent], "shell touch ran-after-levers")
		last := m.stub.Requests("ran-after-levers")[0]
		m.holds("the request", last.Model+last.Body, second[agent][1], `"xhigh"`)
		m.ranNothing()
	})
}

// running reports whether some process's command line matches marker.
func (m *machine) running(marker string) bool {
	return m.Start(m.Command("pgrep", "-f", marker))().Status == 0
}

func TestAdapterLeavesNothingRunning(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		if agent == "codex" { // killed, its sandbox would leave folders in the machine's /tmp
			m.Write(codexConfig, "sandbox_workspace_write.exclude_slash_tmp = true\n"+m.Read(codexConfig))
		}
		e := m.edit(agent, agentside.Config{}).allow("").open()
		begin := func(n int) (marker string, stopped chan string) {
			seconds := fmt.Sprintf("60%d.%d", n, os.Getpid())
			marker = "^sleep " + seconds
			stopped = make(chan string, 1)
			go func() {
				answer, _ := e.call("session/prompt",
					e.promptOf(stub.Script("shell sleep "+seconds+"; touch ran-late")))
				stopped <- answer.Get("stopReason").Str
			}()
			m.Eventually("the command to start", func() bool { return m.running(marker) })
			return marker, stopped
		}
		marker, stopped := begin(1)
		m.Check(e.peer.Notify(t.Context(), "session/cancel", jsonx.Raw(`{"sessionId":"`+e.session+`"}`)))
		if reason := <-stopped; reason != "cancelled" {
			t.Fatalf("the turn ended with %q", reason)
		}
		m.Eventually("the cancel to stop the command", func() bool { return !m.running(marker) })

		marker, _ = begin(2)
		e.must("session/close", `{"sessionId":"`+e.session+`"}`)
		if litter, _ := filepath.Glob(m.Path("*")); litter != nil || m.running(marker) {
			t.Errorf("a close left the command running, or files in the project: %v", litter)
		}

		e.open()
		marker, _ = begin(3)
		e.kill()
		m.Eventually("the adapter's death to stop the command", func() bool { return !m.running(marker) })
	})
}

func TestAdapterCostCountsFromZeroAtEachLaunch(t *testing.T) {
	m := newMachine(t, "claude")
	var first, second struct {
		Cost float64 `json:"cost_usd"`
	}
	m.Run("--json", "session", "-a", "claude", "-n", "s", stub.Script("say one")).Exits(0).JSON(&first)
	m.Run("--json", "direct", "s", stub.Script("say two")).Exits(0).JSON(&second)
	if first.Cost <= 0 || second.Cost != first.Cost {
		t.Errorf("two equal turns cost %v and, after a resume, %v", first.Cost, second.Cost)
	}
}

func TestAdapterRefusesBeforeAnyPrompt(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		e := m.edit(agent, agentside.Config{})
		_, refusal := e.call("session/resume",
			fmt.Sprintf(`{"sessionId":"0b5c2a52-7c1e-4d0a-9d53-000000000000","cwd":%q}`, m.Dir))
		if refusal == nil || !strings.Contains(string(refusal.Data), `"agent_error"`) {
			t.Errorf("an unknown conversation should be the agent's error, got %+v", refusal)
		}
		m.unset("ANTHROPIC_API_KEY")
		m.Write("../home/.codex/config.toml",
			fmt.Sprintf("openai_base_url = '%s/v1'\nfeatures.plugins = false\n", m.stub.URL))
		m.edit(agent, agentside.Config{Login: "the-gesture"}).refuses(-32000, "not signed in", "the-gesture")
		m.Run("session", "-a", agent, "unsent-prompt").Exits(3).Says("not signed in", "login")
		m.modelSaw(false, "unsent-prompt")
	})
}

func TestAdapterNeverSendsALoginToAProvider(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		provider := stub.Start(t)
		m.Write("../home/.claude/.credentials.json", fakeClaudeLogin("own-login"))
		m.Write("../home/.claude/settings.json",
			`{"apiKeyHelper":"echo own-helper","env":{"ANTHROPIC_API_KEY":"own-key",`+
				`"ANTHROPIC_AUTH_TOKEN":"own-token","ANTHROPIC_BASE_URL":"`+m.stub.URL+`"}}`)
		m.Write("../home/.codex/auth.json", `{"OPENAI_API_KEY":"own-login"}`)
		m.Env = append(m.Env, "HOUSE_KEY=house-key")
		url := provider.URL + map[string]string{"codex": "/v1"}[agent]
		m.edit(agent, agentside.Config{ProviderURL: url, ProviderKeyVariable: "HOUSE_KEY", Model: "stub-a"}).open().
			play("say routed")
		m.modelSaw(false, "routed")
		for _, request := range provider.Requests("") {
			headers := fmt.Sprint(request.Header)
			if strings.Contains(headers, "own-") || !strings.Contains(headers, "house-key") {
				t.Errorf("the provider should get its own key and no other: %s", headers)
			}
		}
		if len(provider.Requests("routed")) == 0 {
			t.Error("the provider got no prompt")
		}
	})
}

func TestAdapterUnderAcpx(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		m.install("acpx")
		adapter := m.Path("../bin/meltemi-" + agent + "-acp")
		m.Check(os.Symlink(m.Command("meltemi").Path, adapter))
		acpx := func(args ...string) harness.Outcome {
			return m.runCLI("acpx", append([]string{"--agent", adapter, "--ttl", "1"}, args...)...)
		}
		m.Start(m.Command(m.Path("../bin/acpx"), "--agent", adapter, "--deny-all", "exec",
			stub.Script("shell touch ran-denied", "say refused-it")))().Says("refused-it")
		m.ranNothing()
		gone := func() bool { // acpx keeps a process, and a lock, for as long as its ttl
			locks, _ := filepath.Glob(m.Path("../home/.acpx/queues/*.lock"))
			return locks == nil && !m.running(m.Path("../bin"))
		}
		acpx("sessions", "new")
		acpx("--approve-all", "prompt", stub.Script("shell touch made", "say made-it")).Says("made-it")
		m.Eventually("acpx and the adapter to leave", gone)
		acpx("--approve-all", "prompt", stub.Script("history")).Says("prompts: 2")
		m.Eventually("acpx and the adapter to leave", gone)
		if !m.Exists("made") {
			t.Error("the approved command did not run")
		}
	})
}

func TestThreeLinkedAccountsRunAtOnceUnderOnePolicy(t *testing.T) {
	m := newMachine(t, "claude", "codex") // an API key is in the environment, and must go unused
	logins := map[string]string{
		"claude-work":     "login-of-work",
		"claude-personal": "login-of-personal",
		"codex-alt":       "login-of-alt",
	}
	for _, link := range [][]string{{"claude-code", "work"}, {"claude-code", "personal"}, {"codex-cli", "alt"}} {
		var made struct {
			Profile string `json:"profile"`
			Dir     string `json:"dir"`
		}
		m.Run("--json", "link", link[0], link[1]).Exits(0).JSON(&made)
		if link[0] == "claude-code" {
			m.Run("session", "-a", made.Profile, "unsent-prompt").Exits(3).Says("not signed in", made.Dir)
			m.Write(made.Dir+"/.credentials.json", fakeClaudeLogin(logins[made.Profile]))
		} else {
			m.Write(made.Dir+"/auth.json", `{"OPENAI_API_KEY":"`+logins[made.Profile]+`"}`)
			m.Write(made.Dir+"/config.toml",
				fmt.Sprintf("openai_base_url = '%s/v1'\nfeatures.plugins = false\n", m.stub.URL))
		}
	}
	m.Write("../config/init.lua", `require("meltemi").on("permission", function(a)
		if a.program == "rm" then return "deny", "nothing is removed here" end
		if a.program == "touch" or a.program == "sh" then return "allow" end
	end)`)
	m.Write("precious", "keep")
	// Each command ends only once all three have started.
	m.Write("meet.sh", "until [ -e at-claude-work -a -e at-claude-personal -a -e at-codex-alt ]; do sleep 0.1; done")
	shell := m.Terminal("shell")
	shell.Await(`meltemi>`)
	for profile := range logins {
		shell.Enter("session -a " + profile + " -n " + profile)
		shell.Await(profile + ` +idle`)
	}
	for profile := range logins {
		shell.Enter("@" + profile + " " +
			stub.Script("shell touch at-"+profile, "shell sh meet.sh", "shell rm precious"))
	}
	for profile, login := range logins {
		shell.Await(profile + ` finished`)
		m.Run("log", profile).Says("nothing is removed here")
		requests := m.stub.Requests("touch at-" + profile)
		for _, request := range requests {
			if got := request.Header.Get("Authorization") + request.Header.Get("X-Api-Key"); got != "Bearer "+login {
				t.Errorf("%s signed a request with %q", profile, got)
			}
		}
		if len(requests) == 0 || !m.Exists("at-"+profile) || !m.Exists("precious") {
			t.Errorf("%s did not do what the policy said", profile)
		}
	}
	m.modelSaw(false, "unsent-prompt")
}

func TestAdapterInAWorktreeOfATrustedProject(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		m.writeAll(map[string]string{
			".gitignore":                  "AGENTS.md\nCLAUDE.md\n.claude\n.codex\n",
			"AGENTS.md":                   "from-ignored-agents",
			"CLAUDE.md":                   "from-ignored-claude",
			".claude/settings.local.json": `{"permissions":{"deny":["Bash(mkdir *)"]}}`,
			".codex/rules/own.rules":      `prefix_rule(pattern = ["mkdir"], decision = "forbidden")`,
		})
		m.Repository()
		m.Run("trust", "--yes").Exits(0)
		var result struct {
			Dir string `json:"dir"`
		}
		m.Run("--json", "session", "-a", agent, "-n", "s", "--autonomy", "autonomous",
			stub.Script("shell mkdir denied", "shell sleep 1; touch made; true", "shell sleep 1; git add made")).
			Exits(0).Omits("unasked").JSON(&result)
		m.modelSaw(true, "from-ignored-agents")
		m.modelSaw(agent == "claude", "from-ignored-claude")
		m.Run("session", "-a", agent, "--here", "--autonomy", "autonomous",
			stub.Script("shell sleep 1; git branch here")).Exits(0)
		m.Git("rev-parse", "--verify", "here")
		status := m.Git("-C", result.Dir, "status", "--short")
		if result.Dir == m.Dir || status != "A  made" || m.Exists(result.Dir+"/denied") {
			t.Errorf("in %s, git says %q:\n%s", result.Dir, status, m.Run("log", "s"))
		}
	})
}
