package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"meltemi/test/harness"
)

// installCopy puts a meltemi where a test may delete it.
func installCopy(b *harness.Box) string {
	path := b.Path("../old-version/meltemi")
	b.Check(os.Mkdir(filepath.Dir(path), 0o700))
	b.Start(b.Command("cp", filepath.Join(harness.Bin, "meltemi"), path))().Exits(0)
	return path
}

func TestServeOpensSessionsAfterItsBinaryIsDeleted(t *testing.T) {
	t.Parallel()
	b := newWorkBox(t)
	binary := installCopy(b.Box)
	wait := b.Start(b.Command(binary, "serve"))
	client := dial(b.Box, statusOf(b.Box).Endpoint)
	client.call("initialize", "{}")
	b.Check(os.RemoveAll(filepath.Dir(binary)))

	client.expect("session", `{"agent":"demo","prompt":"run touch made ;; say here"}`, `"text":"here"`)
	client.expect("session", `{"agent":"demo","name":"far","detach":true,"prompt":"say there"}`, `"name":"far"`)
	b.Run("wait", "far").Exits(0).Says("there")
	if !b.Exists("made") {
		t.Error("the agent could not run a command")
	}
	b.Run("stop").Exits(0).Says("stopped serve", "stopped detached")
	wait().Exits(0)
}

func TestAShellOpensSessionsAfterItsBinaryIsDeleted(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	binary := installCopy(b)
	shell := b.Command(binary, "shell")
	lines, err := shell.StdinPipe()
	b.Check(err)
	wait := b.Start(shell)
	b.Check(os.RemoveAll(filepath.Dir(binary)))

	_, err = lines.Write([]byte("session -a demo 'say here'\nsession -a demo -n far --detach 'say there'\n"))
	b.Check(err)
	b.Check(lines.Close())
	wait().Exits(0).Says("here")
	b.Run("wait", "far").Exits(0).Says("there")
}
