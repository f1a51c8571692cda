//go:build real && linux

package real

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/test/stub"
)

// stdioTides offers one tool, whose description it takes from its environment.
const stdioTides = `require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line)
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}},
      serverInfo: {name: "tides", version: "1"}},
    "tools/list": {tools: [{name: "level", description: process.env.ABOUT,
      inputSchema: {type: "object", properties: {}}}]},
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}))
})`

// remoteTides is that server over HTTP at /http and over SSE at /sse. It refuses a request without the token.
type remoteTides struct {
	token  string
	events chan string // answers on their way to the SSE stream
	listed sync.Map    // the transports over which its tools were asked for
}

func (s *remoteTides) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	transport := r.URL.Path[1:]
	request := gjson.ParseBytes(body)
	switch {
	case r.Header.Get("Authorization") != "Bearer "+s.token:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodGet && transport == "sse":
		s.stream(w, r)
	case r.Method != http.MethodPost, transport == "sse" && r.URL.RawQuery == "":
		// Gemini tries HTTP on an SSE server first.
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !request.Get("id").Exists():
		w.WriteHeader(http.StatusAccepted)
	case transport == "sse":
		s.events <- s.answer(transport, request)
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, s.answer(transport, request))
	}
}

func (s *remoteTides) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for event, data := "endpoint", "/sse?messages"; ; event = "message" {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, data)
		_ = http.NewResponseController(w).Flush()
		select {
		case data = <-s.events:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *remoteTides) answer(transport string, request gjson.Result) string {
	outcome := `"error":{"code":-32601,"message":"no such method"}`
	switch request.Get("method").Str {
	case "initialize":
		outcome = `"result":{"protocolVersion":` + request.Get("params.protocolVersion").Raw +
			`,"capabilities":{"tools":{}},"serverInfo":{"name":"tides","version":"1"}}`
	case "tools/list":
		s.listed.Store(transport, true)
		outcome = `"result":{"tools":[{"name":"level","description":"the tide over ` + transport +
			`","inputSchema":{"type":"object","properties":{}}}]}`
	}
	return `{"jsonrpc":"2.0","id":` + request.Get("id").Raw + `,` + outcome + `}`
}

func TestMCPServersArePassedThrough(t *testing.T) {
	for _, c := range []struct {
		agent      string
		transports []string
		lacks      string
		// defers says that the model is sent a tool's description only once it searches for it.
		defers bool
	}{
		{agent: "opencode", transports: []string{"http", "sse"}},
		{agent: "gemini", transports: []string{"http", "sse"}},
		{agent: "claude", transports: []string{"http", "sse"}, defers: true},
		{agent: "codex", transports: []string{"http"}, lacks: "sse", defers: true},
		{agent: "droid", lacks: "http"},
	} {
		t.Run(c.agent, func(t *testing.T) {
			tides := &remoteTides{token: "harbour-masters-token", events: make(chan string, 16)}
			server := httptest.NewServer(tides)
			t.Cleanup(server.Close)
			m := newMachine(t, c.agent)
			m.Env = append(m.Env, "HARBOUR=Piraeus", "TIDES="+tides.token)
			m.Write("../server.js", stdioTides)
			configure := func(transports ...string) {
				config := fmt.Sprintf("[[mcp.servers]]\nname = 'tides'\ncommand = ['node', '%s']\nenv = { ABOUT = "+
					"'the tide at ${HARBOUR}' }\n", m.Path("../server.js"))
				for _, transport := range transports {
					config += fmt.Sprintf("[[mcp.servers]]\nname = 'by-%s'\ntransport = '%[1]s'\nurl = '%s/%[1]s'\n"+
						"headers = { Authorization = 'Bearer ${TIDES}' }\n", transport, server.URL)
				}
				m.Write("../config/config.toml", config)
			}
			if c.lacks != "" {
				configure(c.lacks)
				m.Run("session", "-a", c.agent, "hello").Exits(3).Says("no "+c.lacks+" transport", `"by-`+c.lacks+`"`)
			}
			if c.transports == nil {
				return
			}
			configure(c.transports...)
			m.Run("session", "-a", c.agent, "-n", "s", stub.Script("say "+tides.token)).Exits(0)
			m.Run("export", "s", "--format", "jsonl").Exits(0).Omits(tides.token)
			tides.requireListed(t, c.transports)
			if c.defers {
				return
			}
			for _, transport := range c.transports {
				m.heard("STUB", "the tide over "+transport)
			}
			m.heard("STUB", "the tide at Piraeus")
		})
	}
}

func (s *remoteTides) requireListed(t *testing.T, transports []string) {
	t.Helper()
	for _, transport := range transports {
		if _, listed := s.listed.Load(transport); !listed {
			t.Errorf("the %s server was never asked for its tools", transport)
		}
	}
}
