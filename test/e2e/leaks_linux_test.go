package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"meltemi/commands"
	"meltemi/runtime/store"
	"meltemi/scripting"
	"meltemi/sessions"
	"meltemi/test/harness"
)

// The daemon runs in this process, so that its goroutines can be seen. It is not parallel for that reason.
func TestOpeningAndClosingSessionsLeaksNoGoroutine(t *testing.T) {
	b := harness.New(t)
	b.Write("../config/config.toml", fmt.Sprintf("[agent]\ncommand = [%q]\n", filepath.Join(harness.Bin, "puppet")))
	b.Write("../config/init.lua",
		`local m = require("meltemi") m.on("permission", function() return "deny" end) m.on("turn_end", `+
			`function() end)`)
	app := commands.NewApp(store.Paths{Config: b.Path("../config"), Data: b.Path("../data")}, scripting.FrontEnds())
	defer app.Daemon.Close()
	call := app.NewCall(t.Context(), b.Dir)
	call.KeepsSessions = true
	call.Sink = func([]sessions.Event) {}
	cycle := func(n int) {
		for range n {
			_, err := call.Invoke("session", map[string]string{"name": "s", "prompt": "flood 20\nask 2 make"})
			b.Check(err)
			_, err = call.Invoke("close", []string{"s"})
			b.Check(err)
		}
	}
	cycle(1)
	settled := goleak.IgnoreCurrent()
	cycle(5 * killsToTry())
	goleak.VerifyNone(t, settled)
	if live := app.Daemon.Sessions(); len(live) > 0 {
		t.Errorf("the daemon still holds %d sessions", len(live))
	}
}
