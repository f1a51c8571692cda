//go:build real && linux

package real

import (
	"math"
	"testing"

	"meltemi/runtime/store"
	"meltemi/sessions"
	"meltemi/test/stub"
)

// The stub bills every model call as 100 tokens in and 20 out. The turns here make 1, 2 and 1 calls:
// the first two in one process, the last after a resume.
func TestUsageIsCountedOnce(t *testing.T) {
	for agent, want := range map[string]struct {
		calls  int64
		priced bool
	}{
		"opencode": {3, true}, // which reports the tokens of a turn's last call only
		"claude":   {4, true},
		"gemini":   {4, false},
		"codex":    {4, false},
		"qwen":     {4, false},
		"copilot":  {4, false},
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Write("flow.lua", `local m = require("meltemi")
				m.on("permission", function() return "allow" end)
				local s = m.session{ agent = arg[1], name = "s", autonomy = "autonomous" }
				local one, two = s:ask(arg[2]), s:ask(arg[3])
				s:close()
				io.write(m.json.encode{ one, two, s:ask(arg[2]) })`)
			var turns []sessions.Result
			m.Run("run", "flow.lua", agent, stub.Script("say hi"),
				stub.Script("shell touch made", "say made")).Exits(0).
				JSON(&turns)
			var report store.UsageReport
			outcome := m.Run("usage", "--json").Exits(0)
			outcome.JSON(&report)
			total := report.Total
			if total.Turns != 3 || total.Tokens == nil || total.Tokens.Input != 100*want.calls ||
				total.Tokens.Output != 20*want.calls || (total.Cost != nil) != want.priced {
				t.Fatalf("want %+v from %s", want, outcome)
			}
			if !want.priced {
				return
			}
			call := *total.Cost / 4
			for i, calls := range []float64{1, 2, 1} {
				if cost := turns[i].Cost; cost == nil || call == 0 || math.Abs(*cost-calls*call) > 1e-9 {
					t.Fatalf("turn %d should cost %v calls at $%v:\n%s", i+1, calls, call, m.Run("log", "s").Stdout)
				}
			}
		})
	}
}

func TestACostLimitStopsARealAgent(t *testing.T) {
	for _, agent := range []string{"opencode", "claude"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Run("session", "-a", agent, "-n", "s", "--max-cost", "0.00001", stub.Script("say hi"), "--json").Exits(4).
				Says(`"stop_reason":"budget"`).Omits("not known to report")
			m.Run("direct", "s", stub.Script("say never-sent")).Exits(3).Says("--max-cost")
			if len(m.stub.Requests("never-sent")) > 0 {
				t.Error("the refused prompt reached the model")
			}
		})
	}
}
