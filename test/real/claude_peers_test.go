//go:build real && linux

package real

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/test/stub"
)

// playPeer has a claude of the same user, which Meltemi did not start, call a tool. It returns the result.
func (m *machine) playPeer(tool, input string) string {
	m.T.Helper()
	m.runCLI("claude", "--allowedTools=ListAgents,SendMessage", "-p", stub.Script("tool "+tool+" "+input))
	requests := m.stub.Requests("tool " + tool)
	return gjson.Get(requests[len(requests)-1].Body, "messages.@reverse.0.content.0.content").String()
}

// messageThePeer sends text to the one other claude session on the machine.
func (m *machine) messageThePeer(text string) {
	m.T.Helper()
	listing := m.playPeer("ListAgents", "{}")
	peer := regexp.MustCompile(`Peer sessions \(1\):\s+(\S+)`).FindStringSubmatch(listing)
	if peer == nil {
		m.T.Fatalf("want one peer in %s", listing)
	}
	result := m.playPeer("SendMessage", fmt.Sprintf(`{"to":%q,"summary":"a word","message":%q}`, peer[1], text))
	m.holds("the sender's result", result, `\"success\":true`)
}

// heardTogether reports whether one request to the model held both texts.
func (m *machine) heardTogether(first, second string) bool {
	for _, request := range m.stub.Requests(first) {
		if strings.Contains(request.Body, second) {
			return true
		}
	}
	return false
}

// Without this control, the next test could pass on a message that is never sent.
func TestClaudeByItselfTakesATurnFromAPeer(t *testing.T) {
	m := newMachine(t, "claude")
	idle := m.Command(m.Path("../bin/claude"), "-p", "--input-format=stream-json", "--output-format=stream-json",
		"--verbose", "--permission-prompt-tool=stdio", "--permission-mode=manual")
	input, err := idle.StdinPipe()
	m.Check(err)
	wait := m.Start(idle)
	defer wait()
	defer input.Close()
	_, err = fmt.Fprintln(input, `{"type":"user","message":{"role":"user","content":"the-first-prompt"}}`)
	m.Check(err)
	m.Eventually("its first turn", func() bool { return len(m.stub.Requests("the-first-prompt")) > 0 })
	m.messageThePeer("the-message")
	m.Eventually("the message to start a turn", func() bool {
		return m.heardTogether("the-first-prompt", "the-message")
	})
}

func TestClaudeTakesNoTurnFromAPeer(t *testing.T) {
	m := newMachine(t, "claude")
	m.Write("../home/.claude/settings.json", `{"crossSessionInbound":"accept"}`)
	e := m.edit("claude", agentside.Config{}).open()
	e.play("say the-first-prompt")
	m.messageThePeer("the-message")
	// A message that was taken would be in the conversation by the end of the next turn.
	e.play("say the-second-prompt")
	if !m.heardTogether("the-first-prompt", "the-second-prompt") {
		t.Error("the conversation did not go on")
	}
	if m.heardTogether("the-first-prompt", "the-message") {
		t.Error("the peer's message reached the session's model")
	}
}

func TestClaudeIsRefusedIfAPeerCouldMessageIt(t *testing.T) {
	m := newMachine(t, "claude")
	const restOfTheGate = `{"permissions":{"ask":["*"]},"disableAllHooks":true,"disableSkillShellExecution":true}`
	m.Write("../wrapper", "#!/bin/sh\nexec claude \"$@\" '--settings="+restOfTheGate+"'\n")
	m.edit("claude", agentside.Config{CLI: m.Path("../wrapper")}).refuses(-32603, "other sessions may send it messages")
}

func TestClaudeCannotMessageAPeerAndKeepsItsSubAgents(t *testing.T) {
	m := newMachine(t, "claude")
	e := m.edit("claude", agentside.Config{}).allow("").open()
	e.asks("", "tool ListAgents {}", `tool SendMessage {"to":"nobody","summary":"s","message":"m"}`)
	m.holds("the results", e.seen("tool_call_update", "content"),
		"No such tool available: ListAgents", "No such tool available: SendMessage")

	// The sub-agent's script is escaped, to keep the stub from taking it for the parent's.
	e.asks("Agent|Bash", `tool Agent {"description":"d","prompt":"STUB\u007b shell touch made `+
		`\u003b\u003b say the-\u0072eport \u007dEND"}`)
	if !m.Exists("made") || !m.heardTogether("tool ListAgents", "the-report") {
		t.Errorf("the sub-agent did not work, or did not report: %s", e.seen("tool_call_update", "content"))
	}
	for _, request := range m.stub.Requests("") {
		offered := gjson.Get(request.Body, "tools.#.name").Raw
		if strings.Contains(offered, "SendMessage") || strings.Contains(offered, "ListAgents") {
			t.Errorf("the model was offered %s", offered)
		}
	}
}
