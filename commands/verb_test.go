package commands_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime"
	"meltemi/runtime/access"
	"meltemi/runtime/store"
	"meltemi/test/pipeagent"
)

// newCall is a person's, whose sessions stay open and whose table has one more verb.
func newCall(t *testing.T, added *commands.Verb) *commands.Call {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	paths := store.Paths{Config: fspath.Canonical(t.TempDir()), Data: fspath.Canonical(t.TempDir())}
	app := &commands.App{Daemon: runtime.NewDaemon(runtime.Config{Paths: paths, StartAgent: pipeagent.New().Start})}
	app.UserVerbs = func(*commands.Call) ([]*commands.Verb, error) { return []*commands.Verb{added}, nil }
	c := app.NewCall(t.Context(), fspath.Canonical(t.TempDir()))
	t.Cleanup(app.Daemon.Close)
	c.Principal = access.Principal{}
	c.KeepsSessions = true
	return c
}

// expect runs a command line, and returns all that it printed.
func expect(t *testing.T, c *commands.Call, status int, want string, args ...string) string {
	t.Helper()
	var output strings.Builder
	stream := &view.Stream{To: &output}
	c.Console = &commands.Console{Out: stream, Err: stream}
	if got := c.Execute(args); got != status || !strings.Contains(output.String(), want) {
		t.Fatalf("%v: want status %d and %q, got status %d and %s", args, status, want, got, &output)
	}
	return output.String()
}

func TestAVerbThatDoesNotSayWhoMayCallItIsRefusedToEveryone(t *testing.T) {
	for _, declared := range []commands.Access{"", "persons"} {
		spec := commands.Spec{Name: "added", Access: declared}
		c := newCall(t, commands.Define(spec, func(*commands.Call, commands.Done) (commands.Done, error) {
			t.Errorf("the verb ran with the access %q", declared)
			return commands.Done{}, nil
		}, nil))
		expect(t, c, fault.ExitFailed, "does not say who may call it", "added")
		c.Principal.Sessions = []string{"0123456789ab"}
		expect(t, c, fault.ExitFailed, "does not say who may call it", "added")
	}
}

func TestAMisspeltAccessTagRefusesAnAgent(t *testing.T) {
	type params struct {
		Force bool `json:"force" access:"persons"`
	}
	spec := commands.Spec{Name: "added", Access: commands.Anyone}
	c := newCall(t, commands.Define(spec, func(*commands.Call, params) (string, error) { return "ran", nil }, nil))
	c.Principal.Sessions = []string{"0123456789ab"}
	expect(t, c, 0, "ran", "added", "--json")
	expect(t, c, fault.ExitRefused, `"kind":"inside_scope"`, "added", "--force", "--json")
}

func TestAVerbThatPanicsFailsAlone(t *testing.T) {
	crash.KeepTracesIn(t.TempDir())
	spec := commands.Spec{Name: "added", Access: commands.Anyone}
	runs := func(*commands.Call, commands.Done) (int, error) { return 0, nil }
	for part, verb := range map[string]*commands.Verb{
		"run":    commands.Define(spec, func(*commands.Call, commands.Done) (int, error) { panic("in run") }, nil),
		"render": commands.Define(spec, runs, func(*commands.Console, int) { panic("in render") }),
	} {
		c := newCall(t, verb)
		expect(t, c, 0, "first", "session", "-a", "demo", "-n", "s", "say first")
		output := expect(t, c, fault.ExitFailed, "with the trace in ", "added")
		trace, err := os.ReadFile(regexp.MustCompile(`trace in (.*)`).FindStringSubmatch(output)[1])
		if !strings.Contains(string(trace), "in "+part) || !strings.Contains(string(trace), "verb_test.go") {
			t.Errorf("the trace does not say what panicked, and where: %v\n%s", err, trace)
		}
		expect(t, c, 0, `"state":"idle"`, "sessions", "--json")
		expect(t, c, 0, "alive", "direct", "s", "say alive")
	}
}
