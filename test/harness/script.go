package harness

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Scripts runs the txtar scripts in dir, each in a sandbox rooted at $WORK. A script starts in
// $WORK/project; files under config/ are the user's. Beside testscript's own commands it has:
//
//	status N COMMAND...   run a command that must exit with N
//	repo                  commit the current folder to a new git repository
//
// The condition [sandbox] holds where meltemi can sandbox a session.
func Scripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, Environment(env.WorkDir)...)
			env.Setenv("EXAMPLES", filepath.Join(Root(), "examples"))
			env.Cd = filepath.Join(env.WorkDir, "project")
			env.Defer(func() {
				if races := TearDown(env.WorkDir); races != "" {
					env.T().Fatal(races)
				}
			})
			return Prepare(env.WorkDir)
		},
		Condition: func(name string) (bool, error) {
			if name != "sandbox" {
				return false, errors.New("unknown condition " + name)
			}
			return CanSandbox(), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := 0
				var exit *exec.ExitError
				if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
					got = exit.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
			"repo": func(ts *testscript.TestScript, _ bool, _ []string) {
				for _, line := range []string{"init -q", "add -A", "commit -q --allow-empty -m start"} {
					ts.Check(ts.Exec("git", strings.Fields(line)...))
				}
			},
		},
	})
}
