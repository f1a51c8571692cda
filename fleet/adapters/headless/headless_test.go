package headless

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"meltemi/internal/fault"
)

func TestThePromptStaysText(t *testing.T) {
	for _, c := range []struct{ command, prompt, want string }{
		{"a {prompt}", "$(x) {prompt}", "$(x) {prompt}"},
		{"a {prompt}", "--yes", " --yes"},
		{"a {prompt}", "@secrets", " @secrets"},
		{"a -- {prompt}", "--yes", "--yes"},
		{"a --message={prompt}", "--yes", "--message=--yes"},
		{"a --message={prompt}", "/run x", "--message= /run x"},
		{"a --message={prompt}", "!x", "--message= !x"},
		{"sh -c script sh {prompt}", "x", "x"},
	} {
		command := template(strings.Fields(c.command))
		argv, input, err := command.fill(c.prompt)
		if command.check() != nil || err != nil || input != "" || len(argv) != len(command) ||
			argv[len(argv)-1] != c.want {
			t.Errorf("%s with %q: %q, input %q, %v", c.command, c.prompt, argv, input, err)
		}
	}
	if _, _, err := (template{"a", placeholder}).fill(strings.Repeat("x", 128<<10)); !fault.TooLarge.Is(err) {
		t.Errorf("a long prompt: %v", err)
	}
}

func TestCommandsThatWouldRunThePromptAreRefused(t *testing.T) {
	for _, command := range []template{
		{},
		{"{prompt}"},
		{"sh", "-c", "tool {prompt}"},
		{"env", "A=1", "/bin/bash", "-lc", "{prompt}"},
		{"python", "-c", "run('{prompt}')"},
		{"bash", "-o", "pipefail", "-c", "{prompt}"},
		{"python3", "-c", "{prompt}"},
		{"node", "-e", "{prompt}"},
		{"a", "-{prompt}"},
		{"a", "{prompt}{prompt}"},
		{"cmd.exe", "/c", "tool", "{prompt}"},
		{"ssh", "host", "tool", "{prompt}"},
	} {
		if err := command.check(); !fault.Config.Is(err) {
			t.Errorf("%q: %v", command, err)
		}
	}
}

type heard struct {
	output
	said, logged []string
}

func hear(t *testing.T, r io.Reader) *heard {
	h := &heard{}
	h.say = func(text string) { h.said = append(h.said, text) }
	h.log = func(line string) { h.logged = append(h.logged, line) }
	if err := h.read(r); err != nil {
		t.Fatal(err)
	}
	return h
}

const mixedOutput = `café {"type":"error"}
{"no":"type"}
{"type":"text","text":"a"}` + "\r\n" + `{"type":"text","text":"b"}
{"type":"message","role":"user","content":"the prompt"}
{"type":"message","content":"c"}
{"type":"result","usage":{"input_tokens":7,"output_tokens":3},"cost_usd":0.5}
{"type":"error","error":{"message":"broke"}}`

func TestOutputIsTextOrEvents(t *testing.T) {
	h := hear(t, strings.NewReader(mixedOutput))
	if got := strings.Join(h.said, ""); got != "café {\"type\":\"error\"}\n{\"no\":\"type\"}\nab\nc" {
		t.Errorf("said %q", got)
	}
	if len(h.logged) != 2 || !slices.Equal(h.failures, []string{"broke"}) ||
		*h.tokens != (tokens{7, 3}) || *h.cost != 0.5 {
		t.Errorf("%+v", h)
	}
	if plain := hear(t, strings.NewReader("hello")); plain.tokens != nil || plain.cost != nil {
		t.Errorf("usage that nobody reported: %+v", plain)
	}
}

func FuzzOutputDoesNotDependOnHowItArrives(f *testing.F) {
	f.Add(mixedOutput)
	f.Add("\xe2{\"type\":\"\"}\n{é")
	f.Fuzz(func(t *testing.T, printed string) {
		whole := hear(t, strings.NewReader(printed))
		bytewise := hear(t, iotest.OneByteReader(strings.NewReader(printed)))
		if strings.Join(whole.said, "") != strings.Join(bytewise.said, "") ||
			!slices.Equal(whole.logged, bytewise.logged) {
			t.Errorf("%q and %q", whole.said, bytewise.said)
		}
		if utf8.ValidString(printed) && slices.ContainsFunc(bytewise.said, func(s string) bool {
			return !utf8.ValidString(s)
		}) {
			t.Errorf("a character was split: %q", bytewise.said)
		}
	})
}

func TestTheSessionSaysHowFarConfinementHolds(t *testing.T) {
	for version, want := range map[int]string{0: "not available", 2: "too old", 3: "a scratch folder and /state"} {
		got := (confinement{version, []string{"/tree", "/scratch", "/state"}}).notice()
		if !strings.Contains(got, want) {
			t.Errorf("version %d: %s", version, got)
		}
	}
}
