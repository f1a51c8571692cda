// Puppet is an instant ACP agent that does exactly as it is told, however badly. Tests use it to
// break the protocol, and benchmarks as the agent whose own time is next to nothing.
//
// Its arguments shape the handshake: banner, mute, no-resume, load, lost, rich (takes images and files).
// Each line of a prompt is a step:
//
//	say TEXT        one message chunk; TEXT is the inside of a JSON string
//	flood N         N chunks, numbered, with a line end after every tenth
//	stream N        N chunks a second, until cancelled
//	huge N          one chunk of N MiB
//	ask N COMMAND   N permission requests in a row; says how each distinct answer ran
//	update JSON     any session update
//	request METHOD PARAMS   any request; says the answer
//	raw LINE        any line
//	echo            says the prompt's content blocks
//	deaf            ignores cancel and the end of its input, for ever
//	die N TEXT      writes TEXT to standard error and exits with N
//	leave           answers the prompt and exits at once
//	spawn COMMAND   starts a shell command and does not wait
//
// Any other prompt is answered "ok".
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Prompt  json.RawMessage `json:"prompt"`
		Session string          `json:"sessionId"`
	} `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

var (
	out       = bufio.NewWriterSize(os.Stdout, 64<<10)
	inbox     = make(chan message, 16)
	session   = "s" + strconv.Itoa(os.Getpid())
	requests  int
	cancelled bool
)

func has(flag string) bool { return slices.Contains(os.Args[1:], flag) }

func main() {
	go func() {
		defer close(inbox)
		for input := json.NewDecoder(os.Stdin); ; {
			var m message
			if input.Decode(&m) != nil {
				return
			}
			inbox <- m
		}
	}()
	if has("banner") {
		fmt.Fprint(out, "Welcome to Puppet!\nno newline after this:")
	}
	for m := range inbox {
		if m.ID != nil && m.Method != "" && !has("mute") {
			serve(m)
		}
		_ = out.Flush()
	}
}

func serve(m message) {
	session = cmp.Or(m.Params.Session, session)
	answer := func(result string) { fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, result) }
	switch {
	case m.Method == "initialize":
		can := `"loadSession":true,"sessionCapabilities":{"resume":{}}`
		if has("load") || has("no-resume") {
			can = fmt.Sprintf(`"loadSession":%t`, has("load"))
		}
		can += fmt.Sprintf(`,"promptCapabilities":{"image":%t,"embeddedContext":%[1]t}`, has("rich"))
		answer(`{"protocolVersion":1,"agentCapabilities":{` + can + `},"authMethods":[]}`)
	case m.Method == "session/new":
		update(`{"sessionUpdate":"available_commands_update","availableCommands":[{"name":"compact",` +
			`"description":"Shrink the context"}]}`)
		answer(`{"sessionId":"` + session + `"}`)
	case m.Method == "session/prompt":
		cancelled = false
		leave := play(m.Params.Prompt)
		answer(map[bool]string{false: `{"stopReason":"end_turn"}`, true: `{"stopReason":"cancelled"}`}[cancelled])
		if leave {
			_ = out.Flush()
			os.Exit(0)
		}
	case m.Method == "session/load" && !has("lost"):
		update(`{"sessionUpdate":"user_message_chunk","content":{"type":"text","text":"replayed question"}}`)
		say("replayed answer")
		answer(`{}`)
	case m.Method == "session/resume" && !has("lost"):
		answer(`{}`)
	default:
		fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"no such thing"}}`+"\n", m.ID)
	}
}

func update(body string) {
	_, _ = out.WriteString(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + session +
		`","update":` + body + "}}\n")
}

func say(escaped string) {
	update(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + escaped + `"}}`)
}

func escape(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// request returns the result or the error that the client answers with.
func request(method, params string) string {
	requests++
	fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", requests, method, params)
	_ = out.Flush()
	for m := range inbox {
		cancelled = cancelled || m.Method == "session/cancel"
		if m.Method == "" {
			return string(m.Result) + string(m.Error)
		}
	}
	os.Exit(0)
	return ""
}

func play(prompt json.RawMessage) (leave bool) {
	var blocks []struct{ Text string }
	_ = json.Unmarshal(prompt, &blocks)
	for line := range strings.SplitSeq(blocks[0].Text, "\n") {
		verb, rest, _ := strings.Cut(line, " ")
		first, others, _ := strings.Cut(rest, " ")
		n, _ := strconv.Atoi(first)
		switch verb {
		case "say":
			say(rest)
		case "flood":
			for i := range n {
				say(word(i))
			}
		case "stream":
			stream(n)
		case "huge":
			say(strings.Repeat("x", n<<20))
		case "ask":
			ask(n, others)
		case "update":
			update(rest)
		case "request":
			say(escape(request(first, others)))
		case "raw":
			fmt.Fprintln(out, rest)
		case "echo":
			say(escape(string(prompt)))
		case "deaf":
			_ = out.Flush()
			time.Sleep(time.Hour)
		case "die":
			_ = out.Flush()
			fmt.Fprintln(os.Stderr, others)
			os.Exit(n)
		case "leave":
			return true
		case "spawn":
			_ = exec.Command("sh", "-c", rest).Start()
		default:
			say("ok")
		}
	}
	return false
}

func word(i int) string {
	if i%10 == 9 {
		return "w" + strconv.Itoa(i) + `\n`
	}
	return "w" + strconv.Itoa(i) + " "
}

func stream(perSecond int) {
	tick := time.NewTicker(time.Second / time.Duration(perSecond))
	defer tick.Stop()
	for i := 0; !cancelled; i++ {
		say(word(i))
		_ = out.Flush()
		select {
		case <-tick.C:
		case <-inbox:
			cancelled = true
		}
	}
}

func ask(n int, command string) {
	var answers []string
	for range n {
		answers = append(answers, request("session/request_permission", fmt.Sprintf(
			`{"sessionId":"`+session+
				`","toolCall":{"toolCallId":"c%d","title":"%s","kind":"execute","rawInput":{"command":"%[2]s"}},`+
				`"options":[`+
				`{"optionId":"always","name":"Always","kind":"allow_always"},{"optionId":"once","name":"Once",`+
				`"kind":"allow_once"},`+
				`{"optionId":"no","name":"No","kind":"reject_once"}]}`, requests, command)))
	}
	say(escape(strings.Join(slices.Compact(answers), "\n")))
}
