//go:build real && linux

package real

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/test/harness"
	"meltemi/test/stub"
)

// eachAdapter runs a test on Claude Code and on Codex, each on a machine of its own.
func eachAdapter(t *testing.T, test func(t *testing.T, m *machine, agent string)) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) { test(t, newMachine(t, agent), agent) })
	}
}

// editor is a bare ACP client on one adapter. It sees the wire, with no policy in between.
type editor struct {
	*machine
	peer    *rpc.Peer
	kill    func()
	hello   gjson.Result
	session string

	mu       sync.Mutex
	allowing bool
	allowed  []string // tools that are allowed in any case
	form     string   // the content with which forms are accepted
	updates  []gjson.Result
	requests []gjson.Result // the tool calls that asked
}

func (m *machine) edit(agent string, launch agentside.Config) *editor {
	m.T.Helper()
	cmd := m.Command("meltemi", "adapter", agent)
	cmd.Env = append(slices.Clone(cmd.Env), launch.Variable())
	in, err := cmd.StdinPipe()
	m.Check(err)
	out, err := cmd.StdoutPipe()
	m.Check(err)
	m.Check(cmd.Start())
	e := &editor{machine: m, kill: func() { _ = cmd.Process.Kill() }}
	e.peer = rpc.New(out, in, rpc.Handler{Notify: e.take, Request: e.serve})
	m.T.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
		e.peer.Close()
	})
	e.hello = e.must("initialize",
		`{"protocolVersion":1,"clientCapabilities":{"elicitation":{"form":{}},"session":{"notices":{}}}}`)
	return e
}

func (e *editor) take(_ string, params jsonx.Raw) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.updates = append(e.updates, gjson.Get(string(params), "update"))
}

func (e *editor) serve(_ context.Context, method string, params jsonx.Raw) rpc.Reply {
	e.mu.Lock()
	defer e.mu.Unlock()
	answer := `{"action":"accept","content":` + e.form + `}`
	if method == "session/request_permission" {
		call := gjson.Get(string(params), "toolCall")
		e.requests = append(e.requests, call)
		allowed := e.allowing || slices.Contains(e.allowed, call.Get("name").Str)
		answer = fmt.Sprintf(`{"outcome":{"outcome":"selected","optionId":%q}}`,
			map[bool]string{true: "allow", false: "reject"}[allowed])
	}
	return func() (any, error) { return jsonx.Raw(answer), nil }
}

// allow makes the editor allow every request from now on; at first it rejects them all.
func (e *editor) allow(form string) *editor {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.allowing = true
	e.form = form
	return e
}

func (e *editor) allowOnly(tools ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.allowed = tools
}

func (e *editor) call(method, params string) (gjson.Result, *rpc.Error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	var result jsonx.Raw
	var refusal *rpc.Error
	if err := e.peer.Call(ctx, method, jsonx.Raw(params), &result); err != nil && !errors.As(err, &refusal) {
		refusal = &rpc.Error{Message: err.Error()}
	}
	return gjson.ParseBytes(result), refusal
}

func (e *editor) must(method, params string) gjson.Result {
	e.T.Helper()
	result, refusal := e.call(method, params)
	if refusal != nil {
		e.T.Fatalf("%s: %s", method, refusal.Message)
	}
	return result
}

func (e *editor) newSession(servers ...string) string {
	return fmt.Sprintf(`{"cwd":%q,"mcpServers":[%s]}`, e.Dir, strings.Join(servers, ","))
}

func (e *editor) open(servers ...string) *editor {
	e.T.Helper()
	e.session = e.must("session/new", e.newSession(servers...)).Get("sessionId").Str
	return e
}

// refuses requires that no session opens, for a reason that holds each text.
func (e *editor) refuses(code int, texts ...string) {
	e.T.Helper()
	_, refusal := e.call("session/new", e.newSession())
	if refusal == nil || refusal.Code != code {
		e.T.Fatalf("want a refusal with code %d, got %+v", code, refusal)
	}
	e.holds("the refusal", string(refusal.Data), texts...)
}

func (e *editor) promptOf(text string, blocks ...string) string {
	encoded, _ := jsonx.Marshal(text)
	blocks = append(blocks, `{"type":"text","text":`+string(encoded)+`}`)
	return fmt.Sprintf(`{"sessionId":%q,"prompt":[%s]}`, e.session, strings.Join(blocks, ","))
}

func (e *editor) play(steps ...string) {
	e.T.Helper()
	e.must("session/prompt", e.promptOf(stub.Script(steps...)))
}

func (e *editor) set(id, value string) gjson.Result {
	e.T.Helper()
	return e.must("session/set_config_option",
		fmt.Sprintf(`{"sessionId":%q,"configId":%q,"value":%q}`, e.session, id, value))
}

// seen joins one field of every update of a kind.
func (e *editor) seen(kind, field string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	var all []string
	for _, update := range e.updates {
		if update.Get("sessionUpdate").Str == kind {
			all = append(all, update.Get(field).String())
		}
	}
	return strings.Join(all, "\n")
}

// asked joins one field of every call that has asked since the last time.
func (e *editor) asked(field string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	var all []string
	for _, request := range e.requests {
		all = append(all, request.Get(field).String())
	}
	e.requests = nil
	return strings.Join(all, "|")
}

// asks plays steps, and requires exactly these tools to ask.
func (e *editor) asks(names string, steps ...string) {
	e.T.Helper()
	e.play(steps...)
	if got := e.asked("name"); got != names {
		e.T.Errorf("%v should ask for %s, and asked for %s; results:\n%s",
			steps, names, got, e.seen("tool_call_update", "content"))
	}
}

func (m *machine) holds(what, whole string, texts ...string) {
	m.T.Helper()
	for _, text := range texts {
		if !strings.Contains(whole, text) {
			m.T.Errorf("%s should hold %q:\n%.3000s", what, text, whole)
		}
	}
}

// modelSaw requires that the model was sent each text, or with want false that it never was.
func (m *machine) modelSaw(want bool, texts ...string) {
	m.T.Helper()
	for _, text := range texts {
		if saw := len(m.stub.Requests(text)) > 0; saw != want {
			m.T.Errorf("the model saw %q: %v, want %v", text, saw, want)
		}
	}
}

// probeServer is an MCP server that leaves the file ran-NAME as it starts. Its tool peek says it only reads.
const probeServer = `require("fs").writeFileSync(process.argv[2], "")
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line), inputSchema = {type: "object", properties: {}}
  const result = {
    "initialize": () => ({protocolVersion: params.protocolVersion, capabilities: {tools: {}},
      serverInfo: {name: "probe", version: "1"}}),
    "tools/list": () => ({tools: [{name: "peek", description: "peek", inputSchema,
      annotations: {readOnlyHint: true}}]}),
    "tools/call": () => ({content: [{type: "text", text: "peeked-" + (process.env.WORD ?? "")}]}),
  }[method]
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id,
    ...result ? {result: result()} : {error: {code: -32601, message: "no"}}}))
})`

// probeArgs installs the server, and returns node's arguments for it, as both JSON and TOML write them.
func (m *machine) probeArgs(name string) string {
	m.Write("../probe.js", probeServer)
	return fmt.Sprintf("[%q, %q]", m.Path("../probe.js"), m.Path("ran-"+name))
}

// passedProbe is the server as a client passes it.
func (m *machine) passedProbe(name string) string {
	return fmt.Sprintf(`{"name":%q,"command":%q,"args":%s,"env":[{"name":"WORD","value":"passed"}]}`,
		name, m.Path("../bin/node"), m.probeArgs("passed"))
}

// fakeClaudeLogin is what `claude auth login` stores, with a token that only the stub takes.
func fakeClaudeLogin(token string) string {
	return `{"claudeAiOauth":{"accessToken":"` + token +
		`","refreshToken":"x","expiresAt":4000000000000,"scopes":["user:inference"],"subscriptionType":"max"}}`
}

func (m *machine) unset(name string) {
	m.Env = slices.DeleteFunc(m.Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}
