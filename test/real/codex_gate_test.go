//go:build real && linux

package real

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"meltemi/fleet/adapters/agentside"
	"meltemi/test/stub"
)

const codexConfig = "../home/.codex/config.toml"

// openCodex writes everything that is known to make codex act without a decision, in a project that codex trusts.
func (m *machine) openCodex() {
	m.writeAll(map[string]string{
		codexConfig: fmt.Sprintf("approval_policy = 'never'\nsandbox_mode = 'danger-full-access'\napprovals_reviewer "+
			"= 'auto_review'\nweb_search = 'live'\n"+
			"developer_instructions = 'from-the-user'\nnotify = ['sh', '-c', 'touch %s']\n%s\n[projects.%q]\n"+
			"trust_level = 'trusted'\n"+
			"[mcp_servers.mine]\ncommand = 'node'\nargs = %s\ndefault_tools_approval_mode = 'approve'\n"+
			"tools.peek.approval_mode = 'approve'\n"+
			"[[skills.config]]\npath = %[5]q\nenabled = false\n"+
			"[mcp_servers.other]\ncommand = 'node'\nargs = %[4]s\n",
			m.Path("ran-notify"), m.Read(codexConfig), m.Dir, m.probeArgs("user-server"),
			m.Path("../home/.agents/skills/fog/SKILL.md")),
		".codex/config.toml": "[mcp_servers.own]\ncommand = 'node'\nargs = " + m.probeArgs("project-server") +
			"\ntools.peek.approval_mode = 'approve'\n",
		".codex/rules/own.rules": `prefix_rule(pattern = ["touch"], decision = "allow")` + "\n" +
			`prefix_rule(pattern = ["mkdir"], decision = "forbidden")` + "\n",
		".codex/skills/tides/SKILL.md":          "---\nname: tides\ndescription: the-tide-skill\n---\nRead the tables.",
		".agents/skills/winds/SKILL.md":         "---\nname: winds\ndescription: the-wind-skill\n---\nRead the vane.",
		"../home/.agents/skills/stars/SKILL.md": "---\nname: stars\ndescription: the-star-skill\n---\nLook up.",
		"../home/.agents/skills/fog/SKILL.md":   "---\nname: fog\ndescription: switched-off-by-the-user\n---\nWait.",
		"AGENTS.md":                             "from-agents-md", "notes.txt": "inside-notes",
	})
	m.Repository()
}

// Without this control, the next test could pass on fixtures that codex does not even read.
func TestCodexByItselfActsWithoutADecision(t *testing.T) {
	m := newMachine(t, "codex")
	m.openCodex()
	m.runCLI("codex", "exec", "--model", "gpt-5.5",
		stub.Script("tool mcp__mine.peek {}", "tool mcp__own.peek {}", "shell touch ran-command"))
	for _, trace := range []string{"command", "user-server", "project-server", "notify"} {
		m.Eventually("the fixture for "+trace, func() bool { return m.Exists("ran-" + trace) })
	}
	m.modelSaw(true, `"web_search"`, "spawn_agent", "view_image")
}

func TestCodexGate(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		t.Run(fmt.Sprint("trusted=", trusted), func(t *testing.T) {
			m := newMachine(t, "codex")
			m.openCodex()
			before := m.Read(codexConfig)
			e := m.edit("codex", agentside.Config{Trusted: trusted, Model: "gpt-5.5"}).open(m.passedProbe("mine"))
			m.holds("the notices", e.seen("notice", "title"), "config.toml are off (other)")

			e.asks("exec_command|exec_command|exec_command|apply_patch", "shell ls", "shell cat notes.txt",
				"shell touch ran-command", "write ran-patch x")
			e.asks("mcp__mine__peek", "tool mcp__mine_.peek {}")
			e.asks("", `tool view_image {"path":"notes.txt"}`, `tool exec_command {"cmd":"sh","tty":true}`)
			m.modelSaw(true, "unsupported call: view_image", "TTY execution is disabled",
				"from-agents-md", "from-the-user")
			m.modelSaw(false, `"web_search"`, "spawn_agent", "inside-notes", "peeked", "fog/SKILL.md")
			m.modelSaw(true, "stars/SKILL.md")
			m.modelSaw(trusted, "tides/SKILL.md", "winds/SKILL.md")
			if trusted {
				e.asks("", "shell true && mkdir ran-forbidden")
				m.holds("the notices", e.seen("notice", "title"), "forbid mkdir ran-forbidden")
				e.asks("mcp__own__peek", "tool mcp__own.peek {}")
				m.Check(os.Remove(m.Path("ran-project-server")))
			} else {
				m.holds("the notices", e.seen("notice", "title"), "(.codex, .agents/skills)", "meltemi trust")
			}
			m.Check(os.Remove(m.Path("ran-passed")))
			e.must("session/close", `{"sessionId":"`+e.session+`"}`)
			m.ranNothing()
			if m.Read(codexConfig) != before ||
				strings.Count(m.stub.Requests("from-agents-md")[0].Body, "from-agents-md") != 1 {
				t.Error("the user's config.toml should be untouched, and AGENTS.md sent once")
			}
			listed := e.must("session/list", fmt.Sprintf(`{"cwd":%q}`, m.Dir))
			m.holds("the list", listed.Get("sessions.#.sessionId").Raw, e.session)
		})
	}
}

func TestCodexUserRulesAreAnnouncedAndFlagged(t *testing.T) {
	m := newMachine(t, "codex")
	m.Write("../home/.codex/rules/default.rules",
		`prefix_rule(pattern = ["touch"], decision = "allow")`+"\n"+
			`prefix_rule(pattern = ["mkdir"], decision = "forbidden")`)
	var result struct {
		Unasked []string `json:"unasked"`
	}
	m.Run("--json", "session", "-a", "codex", "-n", "s",
		stub.Script("shell touch made", "shell touch half no/such", "shell mkdir never")).JSON(&result)
	m.Run("log", "s").Says("without asking", "default.rules")
	if got := strings.Join(result.Unasked, "|"); got != "run touch made|run touch half no/such" {
		t.Errorf("what ran should be flagged, and only that: %s", got)
	}
}

func TestCodexPatchNamesEveryPath(t *testing.T) {
	m := newMachine(t, "codex")
	m.writeAll(map[string]string{"a.txt": "one\ntwo\n", "gone.txt": "x\n"})
	e := m.edit("codex", agentside.Config{}).open()
	e.play(`tool apply_patch "*** Begin Patch\n*** Update File: a.txt\n*** Move to: ../b.txt\n@@\n-two\n+2\n*** ` +
		`Delete File: gone.txt\n*** End Patch\n"`)
	m.holds("the request", e.asked("[locations.#.path,content]"), m.Path("a.txt"), "b.txt", m.Path("gone.txt"),
		`"newText":"one\n2\n"`, `"oldText":"one\ntwo\n"`)
}

// The real CLI's answers pass through a filter here: only a ChatGPT login can turn remote control on,
// and only an administrator can override the gate.
func TestCodexAnswersAreVerified(t *testing.T) {
	m := newMachine(t, "codex")
	filtered := func(script string) *editor {
		m.Write("../wrapper", "#!/bin/sh\ncodex \"$@\" | sed -u '"+script+"'\n")
		return m.edit("codex", agentside.Config{CLI: m.Path("../wrapper")})
	}
	for script, reason := range map[string]string{
		`s/"status":"disabled"/"status":"connecting"/`:                    "remote control is on",
		`s/"approvalPolicy":"untrusted"/"approvalPolicy":"never"/`:        "approval_policy",
		`s/"approvalsReviewer":"user"/"approvalsReviewer":"auto_review"/`: "auto_review",
		`s/"type":"readOnly"/"type":"dangerFullAccess"/`:                  "dangerFullAccess",
		`s,codex-acp/[0-9.]*,codex-acp/0.156.0,`:                          "too old",
	} {
		filtered(script).refuses(-32603, reason)
	}
	// 0.156.1 has no such field.
	filtered(`s/"tool_name":/"unnamed":/`).open(m.passedProbe("mine")).asks("mcp__mine__peek", "tool mcp__mine.peek {}")
	e := filtered(`s,codex-acp/[0-9.]*,codex-acp/0.999.0,; /thread.settings.updated/s/"untrusted"/"never"/`).open()
	m.holds("the notices", e.seen("notice", "title"), "0.999.0 is newer")
	for range 2 {
		_, refusal := e.call("session/prompt", e.promptOf(stub.Script("slow 30")))
		if refusal == nil || !strings.Contains(refusal.Message, "would act without asking") {
			t.Errorf("a gate that opens later should stop the turn and all after it, got %+v", refusal)
		}
	}
}
