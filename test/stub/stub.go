// Package stub is a model server on loopback that real agent CLIs accept. It speaks the Anthropic
// Messages, OpenAI Responses, OpenAI chat and Gemini APIs, and takes any key.
//
// The prompt is the script. The newest user message that holds STUB{ step ;; step }END is played:
//
//	say TEXT, think TEXT    stream text; \n is a line end
//	slow SECONDS            stream a dot five times a second
//	history                 say how many scripts the conversation holds
//	fail STATUS             answer with that HTTP error
//	shell COMMAND           call the agent's own tool for that...
//	read PATH
//	write PATH TEXT
//	edit PATH OLD NEW
//	fetch URL
//	tool NAME JSON          ...or any tool, with literal arguments
//
// A tool call ends a reply, and the script goes on when its result comes back. Past its end the stub
// says "done (model=MODEL)". It keeps no state, so an agent's side requests cannot disturb it.
// For a prompt that the test does not write, see [Server.PlayFor].
package stub

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Script writes steps as a prompt.
func Script(steps ...string) string { return "STUB{ " + strings.Join(steps, " ;; ") + " }END" }

// Request is one that the stub received.
type Request struct {
	Path   string
	Header http.Header
	Model  string
	Body   string
}

// Server is a running stub.
type Server struct {
	URL string

	mu       sync.Mutex
	requests []Request
	// standIns are pairs of a text and the script that is read in its place, both as they are written in JSON.
	standIns []string
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Requests returns those whose body holds text, oldest first.
func (s *Server) Requests(text string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !strings.Contains(r.Body, text) })
}

// PlayFor has the steps played for a prompt that holds text, as if their script stood there.
func (s *Server) PlayFor(text string, steps ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.standIns = append(s.standIns, escaped(text), escaped(Script(steps...)))
}

// escaped is text as it stands between the quotes of a JSON string.
func escaped(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// withStandIns returns a request's body with the scripts of PlayFor in it.
func (s *Server) withStandIns(body string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.NewReplacer(s.standIns...).Replace(body)
}

// object is a JSON object of some provider's API.
type object = map[string]any

// reply is one answer being written.
type reply struct {
	w      http.ResponseWriter
	gone   <-chan struct{}
	model  string
	stream bool
	steps  []step
}

// api is one provider's dialect.
type api struct {
	read  func(body gjson.Result) conversation
	write func(*reply)
}

func apiAt(urlPath string) (api, bool) {
	for suffix, found := range map[string]api{
		"/messages": {readAnthropic, writeAnthropic}, "/responses": {readResponses, writeResponses},
		"/chat/completions": {readChat, writeChat}, "enerateContent": {readGemini, writeGemini},
	} {
		if strings.HasSuffix(urlPath, suffix) {
			return found, true
		}
	}
	return api{}, false
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	raw, _ := io.ReadAll(r.Body)
	body := gjson.Parse(s.withStandIns(string(raw)))
	out := &reply{
		w:      w,
		gone:   r.Context().Done(),
		model:  body.Get("model").Str,
		stream: body.Get("stream").Bool() || strings.Contains(r.URL.Path, ":stream"),
	}
	if named, _, inPath := strings.Cut(path.Base(r.URL.Path), ":"); inPath {
		out.model = named
	}
	s.mu.Lock()
	s.requests = append(s.requests, Request{r.URL.Path, r.Header, out.model, string(raw)})
	s.mu.Unlock()

	dialect, known := apiAt(r.URL.Path)
	switch {
	case r.Header.Get("Upgrade") != "": // codex then falls back to HTTP at once
		out.fail(http.StatusUpgradeRequired)
	case strings.HasSuffix(r.URL.Path, "/count_tokens"), strings.HasSuffix(r.URL.Path, ":countTokens"):
		out.whole(object{"input_tokens": 100, "totalTokens": 100})
	case strings.HasSuffix(r.URL.Path, "/models"):
		out.whole(object{
			"object": "list",
			"data":   []object{{"id": "stub-a", "object": "model"}, {"id": "stub-b", "object": "model"}},
		})
	case !known || r.Method != http.MethodPost:
		out.fail(http.StatusNotFound)
	default:
		out.steps = dialect.read(body).next(out.model)
		if out.steps[0].verb == "fail" {
			status, _ := strconv.Atoi(out.steps[0].text)
			out.fail(status)
		} else {
			dialect.write(out)
		}
	}
}

func (r *reply) fail(status int) {
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	r.whole(object{
		"type":  "error",
		"error": object{"code": status, "type": "stub_error", "message": "scripted failure"},
	})
}

func (r *reply) whole(value object) {
	r.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(r.w).Encode(value)
}

// event sends one server-sent event, named after its type if it has one.
func (r *reply) event(value object) {
	r.w.Header().Set("Content-Type", "text/event-stream")
	if name, named := value["type"]; named {
		_, _ = fmt.Fprintf(r.w, "event: %s\n", name)
	}
	data, _ := json.Marshal(value)
	_, _ = fmt.Fprintf(r.w, "data: %s\n\n", data)
	_ = http.NewResponseController(r.w).Flush()
}

// pieces streams the text of a step, and returns all of it.
func (r *reply) pieces(s step, send func(piece string)) string {
	if s.verb != "slow" {
		for piece := range strings.SplitAfterSeq(s.text, " ") {
			send(piece)
		}
		return s.text
	}
	seconds, _ := strconv.ParseFloat(s.text, 64)
	for range int(5 * seconds) {
		send(".")
		select {
		case <-r.gone:
			return ""
		case <-time.After(200 * time.Millisecond):
		}
	}
	return strings.Repeat(".", int(5*seconds))
}

func (r *reply) endsInCall() bool { return r.steps[len(r.steps)-1].verb == "call" }

func newID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:12]) }
