package scripting

import (
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/jsonx"
)

func TestTheValueIsFoundInAnAnswer(t *testing.T) {
	_, schema, err := resolveSchema(
		lua.LString(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[string]string{
		` {"n":1} `: `{"n":1}`,
		`Like {"n":0}? No [1]: {"n":2}. See [2].`:           `{"n":2}`,
		"Here:\r\n```json\r\n{\"n\":3}\r\n```\r\n{\"n\":0}": `{"n":3}`,
		"```go\nfunc f() {}\n```\n{\"n\":4,\"s\":\"}\"}":    `{"n":4,"s":"}"}`,
		`{"wrapped":{"n":5}}`:                               "error: required",
		`Cut short: {"list":[{"n":6},{"n":7`:                "error: no complete JSON",
		`[1] {"n":"seven"}`:                                 "error: integer",
		strings.Repeat("[", 1<<20):                          "error: no complete JSON",
		"":                                                  "error: no complete JSON",
	} {
		got, err := conforming(answer, schema)
		problem, fails := strings.CutPrefix(want, "error: ")
		if (fails && (err == nil || !strings.Contains(err.Error(), problem))) ||
			(!fails && strings.TrimSpace(got) != want) {
			t.Errorf("%.60q gave %q, %v; want %s", answer, got, err, want)
		}
	}
}

func TestAMisspeltSchemaIsRefusedBeforeAnyTurn(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"bool"}`: "no type bool",
		`{"properties":{"a":{"items":{"type":["string","int"]}}}}`: "no type int",
		`{"anyOf":[{"type":"object","require":["a"]}]}`:            "no keyword require",
	} {
		if _, _, err := resolveSchema(lua.LString(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", schema, err, want)
		}
	}
}

func FuzzJSONInAnAnswer(f *testing.F) {
	for _, seed := range []string{`a {"b":[1]} c`, "```\n1\n```", `{"a":`, `[[]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		for _, value := range jsonIn(answer) {
			if !jsonx.Valid([]byte(value)) || !strings.Contains(answer, value) {
				t.Fatalf("%q is not JSON from the answer", value)
			}
		}
	})
}
