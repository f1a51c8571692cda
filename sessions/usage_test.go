package sessions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/fleet"
	"meltemi/internal/jsonx"
)

func TestRunningCostIsCountedOnce(t *testing.T) {
	for _, c := range []struct {
		name, quirk string
		logged      float64 // the running cost before a resume
		readings    string  // those before the bar come before the first prompt
		want        string
	}{
		{"new", "session", 0, "| 0.1 0.3 0.3", "0.1 0.2 0"},
		{"resumed, counting on", "session", 0.3, "| 0.5", "0.2"},
		{"resumed, restated", "session", 0.3, "0.3 | 0.5", "- 0.2"},
		{"resumed, having missed a report", "session", 0.3, "0.4 | 0.5", "0.1 0.1"},
		{"resumed, counting from zero", "process", 0.3, "| 0.5", "0.5"},
		{"unknown agent that starts again", "", 0.3, "| 0.1 0.2", "0.1 0.1"},
		{"adopted", "session", 0, "7 | 7.5", "- 0.5"},
		{"adopted, with no word before the prompt", "session", 0, "| 7.5 8", "- 0.5"},
		{"adopted, counting from zero", "process", 0, "| 0.5", "0.5"},
		{"nonsense", "session", 0, `| -1 "1" null 1e300 1,"currency":"EUR" 1,"currency":"usd"`, "- - - - - 1"},
	} {
		config := &Config{Launch: fleet.Launch{Quirks: fleet.Quirks{Cost: c.quirk}}}
		if strings.HasPrefix(c.name, "adopted") {
			config.Adopt = "theirs"
		}
		m := newMeter(config, History{RunningCost: c.logged})
		var got []string
		prompted := false
		for reading := range strings.FieldsSeq(c.readings) {
			if reading == "|" {
				prompted = true
			} else if used := m.observe(jsonx.Raw(`{"cost":{"amount":`+reading+`}}`), prompted); used.Cost == nil {
				got = append(got, "-")
			} else {
				got = append(got, fmt.Sprint(*used.Cost))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestTokensAreCountedOnce(t *testing.T) {
	usage := func(input int) string {
		return fmt.Sprintf(`{"usage":{"inputTokens":%d,"outputTokens":%d}}`, input, input/10)
	}
	for quirk, want := range map[string]Tokens{
		"":           {Input: 400, Output: 40},
		"last-call":  {Input: 400, Output: 40, Partial: true},
		"cumulative": {Input: 300, Output: 30},
		"chunks":     {Input: 200, Output: 20},
	} {
		m := newMeter(&Config{Launch: fleet.Launch{Quirks: fleet.Quirks{Tokens: quirk}}}, History{})
		var total *Tokens
		for _, answer := range []int{100, 300} {
			for range 2 {
				m.turn.Tokens = addTokens(m.turn.Tokens, m.observe(jsonx.Raw(`{"_meta":`+usage(50)+`}`), true).Tokens)
			}
			total = addTokens(total, addTokens(m.turn.Tokens, m.settle(jsonx.Raw(usage(answer))).Tokens))
			m.turn = Usage{}
		}
		if *total != want {
			t.Errorf("%q: got %+v, want %+v", quirk, *total, want)
		}
		if used := m.settle(jsonx.Raw(usage(0))); used.Tokens != nil {
			t.Errorf("%q: zeros were taken for a report", quirk)
		}
	}
}

func BenchmarkCharges(b *testing.B) {
	const update = `{"type":"update","t":1,"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text",` +
		`"text":"a few words"}}}` + "\n"
	turn := `{"type":"turn","t":1}` + "\n" + strings.Repeat(update, 3000) +
		`{"type":"usage","t":1,"usage":{"cost_usd":0.01}}` + "\n"
	text := `{"type":"header","t":1,"header":{"version":1}}` + "\n" + strings.Repeat(turn, 100)
	path := filepath.Join(b.TempDir(), "log.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, charges, err := Log(path).Charges(); err != nil || len(charges) != 100 {
			b.Fatal(len(charges), err)
		}
	}
}
