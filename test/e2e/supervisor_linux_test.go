package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/internal/scope/supervisor"
	"meltemi/test/harness"
)

// Every session pays, for as long as it lives, for what its supervisor initialised before taking over.
func TestTheSupervisorTakesOverBeforeTheProgramIsInitialised(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	watched, lifeline, err := os.Pipe()
	b.Check(err)
	defer watched.Close()
	defer lifeline.Close()
	cmd := b.Command("meltemi")
	cmd.Args = []string{supervisor.Name, "label", filepath.Join(harness.Bin, "echo"), "supervised"}
	cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
	cmd.ExtraFiles = []*os.File{watched}
	output, err := cmd.CombinedOutput()
	b.Check(err)

	trace := string(output)
	if !strings.Contains(trace, "init os @") || !strings.Contains(trace, "supervised") {
		t.Fatalf("want a trace of initialisation, and the command's output:\n%s", trace)
	}
	// Whatever imports fmt, strings or bytes is initialised after unicode.
	for _, tooEarly := range []string{"init unicode @", "init meltemi/"} {
		if strings.Contains(trace, tooEarly) {
			t.Errorf("%q came before the supervisor; see what its package may import:\n%s", tooEarly, trace)
		}
	}
}
