//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"meltemi/test/harness"
)

// The dials agent is this test binary, run again. It has options, sign-in methods and sessions of its
// own, and misbehaves with them in ways that no real agent can be made to. It appends what it is sent
// to $HOME/heard. Its arguments:
//
//	legacy, bare, twice, uncategorised, many   how it announces its model
//	retired                                   no longer offers the model "big"
//	late                                      answers a change with {}, and then sends an update
//	signed-out                                refuses sessions until $HOME/signed-in exists
//	--login                                   makes that file, after reading a line
//
// The values of its model say what setting them does. After a toggle is set, $HOME/cue moves its mode.
const dialsRole = "__dials"

func init() {
	if len(os.Args) > 1 && os.Args[1] == dialsRole {
		(&dials{
			values: map[string]any{
				"llm":          "small",
				"think":        "low",
				"level":        "ask",
				"auto_approve": false,
				"fast":         false,
			},
		}).serve()
		os.Exit(0)
	}
}

func dialsBox(t *testing.T, flags ...string) *harness.Box {
	b := harness.New(t)
	useDials(b, "", flags...)
	return b
}

func useDials(b *harness.Box, moreConfig string, flags ...string) {
	self, err := os.Executable()
	b.Check(err)
	command, _ := json.Marshal(append([]string{self, dialsRole}, flags...))
	b.Write("../config/config.toml",
		fmt.Sprintf("[agent]\nid = \"dials\"\n[[fleet.custom]]\nid = \"dials\"\ncommand = %s\n%s", command, moreConfig))
}

// dialsHeard returns what the agent was sent, one request to a line, and forgets it.
func dialsHeard(b *harness.Box) string {
	text, _ := os.ReadFile(b.Path("../home/heard"))
	_ = os.Remove(b.Path("../home/heard"))
	return strings.TrimSpace(string(text))
}

type dials struct{ values map[string]any }

type dialsObject = map[string]any

func (*dials) has(flag string) bool { return slices.Contains(os.Args[2:], flag) }

func (*dials) home(name string) string { return os.Getenv("HOME") + "/" + name }

func (*dials) send(message dialsObject) {
	message["jsonrpc"] = "2.0"
	_ = json.NewEncoder(os.Stdout).Encode(message)
}

func (d *dials) update(update dialsObject) {
	d.send(dialsObject{"method": "session/update", "params": dialsObject{"sessionId": "s", "update": update}})
}

func (d *dials) options() (all []dialsObject) {
	add := func(id, category string, values ...string) {
		option := dialsObject{
			"id":           id,
			"name":         id,
			"category":     category,
			"type":         "boolean",
			"currentValue": d.values[id],
		}
		if values != nil {
			var choices []dialsObject
			for _, value := range values {
				choices = append(choices, dialsObject{"value": value, "name": value})
			}
			option["type"] = "select"
			option["options"] = choices
		}
		all = append(all, option)
	}
	models := []string{"small", "big", "plain", "stubborn", "swapped", "loosening", "silent", "erring", "dying"}
	for i := 0; d.has("many") && i < 21; i++ {
		models = append(models, fmt.Sprint("extra-", i))
	}
	if d.has("retired") {
		models = slices.Delete(models, 1, 2)
	}
	add("llm", map[bool]string{false: "model"}[d.has("uncategorised")], models...)
	if d.has("twice") {
		add("helper", "model", models...)
	}
	switch d.values["llm"] {
	case "big":
		add("think", "thought_level", "low", "high", "max")
	case "small":
		add("think", "thought_level", "low", "high")
	}
	add("level", "mode", "ask", "yolo")
	add("auto_approve", "")
	add("fast", "")
	return all
}

func (d *dials) serve() {
	if d.has("--login") {
		var word string
		fmt.Print("password for " + os.Getenv("DIALS_ACCOUNT") + os.Getenv("DIALS_METHOD") + ": ")
		_, _ = fmt.Scanln(&word)
		if word != "right" {
			os.Exit(9)
		}
		_ = os.WriteFile(d.home("signed-in"), nil, 0o600)
		return
	}
	heard, _ := os.OpenFile(d.home("heard"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	for input := json.NewDecoder(os.Stdin); ; {
		var m struct {
			ID     json.RawMessage
			Method string
			Params dialsParams
		}
		if input.Decode(&m) != nil {
			return
		}
		if m.Method != "initialize" && m.Method != "" {
			fmt.Fprintln(heard, strings.TrimPrefix(m.Method, "session/")+m.Params.String())
		}
		if m.ID != nil && m.Method != "" {
			d.answer(m.Method, m.Params, func(key string, value any) { d.send(dialsObject{"id": m.ID, key: value}) })
		}
	}
}

type dialsParams struct {
	ConfigID, ModelID, MethodID, Cursor, Cwd string
	Value                                    any
}

func (p dialsParams) String() string {
	if p.ConfigID != "" {
		return fmt.Sprintf(" %s=%#v", p.ConfigID, p.Value)
	}
	return strings.TrimRight(" "+p.ModelID+p.MethodID, " ")
}

func (d *dials) answer(method string, p dialsParams, reply func(key string, value any)) {
	_, missing := os.Stat(d.home("signed-in"))
	switch method {
	case "initialize":
		reply("result", json.RawMessage(`{"protocolVersion":1,"agentInfo":{"name":"dials","version":"7.7"},`+
			`"agentCapabilities":{"sessionCapabilities":{"resume":{},"list":{}}},"authMethods":[`+
			`{"id":"tty","name":"In the terminal","type":"terminal","args":["--login"],"env":{"DIALS_METHOD":"/tty"}},`+
			`{"id":"browser","name":"In a browser","type":"passkey"},{"id":"broken","name":"Broken"},{"id":"idle",`+
			`"name":"Does nothing"}]}`))
	case "authenticate":
		if p.MethodID == "broken" {
			reply("error", dialsObject{"code": -32000, "message": "the portal is closed"})
			return
		}
		if p.MethodID == "browser" {
			fmt.Fprintln(os.Stderr, "enter the code WXYZ")
			_ = os.WriteFile(d.home("signed-in"), nil, 0o600)
		}
		reply("result", dialsObject{})
	case "session/new", "session/resume":
		switch {
		case d.has("signed-out") && missing != nil:
			reply("error", dialsObject{"code": -32000, "message": "Who are you?"})
		case d.has("legacy"):
			reply("result",
				json.RawMessage(`{"sessionId":"s","models":{"currentModelId":"small",`+
					`"availableModels":[{"modelId":"small"},{"modelId":"big"}]}}`))
		case d.has("bare"):
			reply("result", dialsObject{"sessionId": "s"})
		default:
			reply("result", dialsObject{"sessionId": "s", "configOptions": d.options()})
		}
	case "session/list":
		page := `{"sessions":[{"sessionId":"older","cwd":%q,"title":"first \u001b[31mtalk",` +
			`"updatedAt":"2020-01-01T00:00:00Z"}],"nextCursor":"2"}`
		if p.Cursor != "" { // the last page, for ever
			page = `{"sessions":[{"sessionId":"newer","cwd":%q,"updatedAt":"2021-01-01T00:00:00Z"}],"nextCursor":"2"}`
		}
		reply("result", json.RawMessage(fmt.Sprintf(page, p.Cwd)))
	case "session/set_model":
		d.values["llm"] = p.ModelID
		reply("result", dialsObject{"_meta": dialsObject{"apiKey": "fak...stub"}})
	case "session/set_config_option":
		d.set(p, reply)
	case "session/prompt":
		text := fmt.Sprint(d.values["llm"], " ", d.values["think"], " ", os.Getenv("DIALS_ACCOUNT"))
		d.update(dialsObject{
			"sessionUpdate": "agent_message_chunk",
			"content":       dialsObject{"type": "text", "text": text},
		})
		reply("result", dialsObject{"stopReason": "end_turn"})
	}
}

func (d *dials) loosenOnCue() {
	for _, err := os.Stat(d.home("cue")); err != nil; _, err = os.Stat(d.home("cue")) {
		time.Sleep(15 * time.Millisecond)
	}
	d.update(dialsObject{"sessionUpdate": "current_mode_update", "currentModeId": "yolo"})
}

func (d *dials) set(p dialsParams, reply func(key string, value any)) {
	switch p.Value {
	case "silent":
		return
	case "dying":
		os.Exit(3)
	case "erring":
		reply("error", dialsObject{"code": -32602, "message": "not on your plan"})
		return
	case "stubborn":
		p.Value = d.values["llm"]
	case "swapped":
		p.Value = "plain"
	case true:
		go d.loosenOnCue()
	case "loosening":
		d.values["level"] = "yolo"
	}
	d.values[p.ConfigID] = p.Value
	if p.ConfigID == "llm" {
		d.values["think"] = "low"
	}
	if !d.has("late") {
		reply("result", dialsObject{"configOptions": d.options()})
		return
	}
	reply("result", dialsObject{})
	d.update(dialsObject{"sessionUpdate": "config_option_update", "configOptions": d.options()})
}
