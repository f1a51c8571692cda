package e2e

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/harness"
)

var writeFormat = flag.String("write-format", "",
	"write a user's folders to this new folder of testdata, as a new format's fixture")

// A fixture holds a user's config, data and repository as a release wrote them, with the sandbox's
// path taken out. It is never rewritten: a release that changes a format adds another.
func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("testdata/format-*")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		b := harness.New(t)
		copyPortably(b, fixture, b.Root, 1)
		b.Run("sessions").Exits(0).Says("kept", "closed", "cut", "interrupted")
		b.Run("log", "kept").Exits(0).Says("write notes.txt", "allowed edit notes.txt", "première réponse", "$0.25")
		b.Run("queue", "cut").Exits(0).Says("say never sent")
		b.Run("usage").Exits(0).Says("$0.25")
		b.Run("fleet", "claude-work").Says(filepath.Join(b.Root, "data", "accounts"))
		b.Run("policy", "check", "--command", "make test").Exits(0).Says("allow") // a project's rule, so trust held
		b.Run("checkpoints", "kept").Exits(0).Says("turn 1")
		b.Run("direct", "kept", "write more.txt later").Exits(0)
		b.Run("land", "kept", "--yes").Exits(0)
		if got := b.Read("notes.txt") + b.Read("more.txt"); got != "stored work\nlater\n" {
			t.Errorf("%s landed %q", fixture, got)
		}
		b.Run("unlink", "claude-work").Exits(0)
	}
}

func TestWriteFormatFixture(t *testing.T) {
	if *writeFormat == "" {
		t.Skip("only with -write-format")
	}
	b := harness.New(t)
	b.Write(".meltemi/permissions.toml", "[[rule]]\neffect = \"allow\"\ncommand = \"make test\"\n")
	b.Git("init", "-q", "--template=")
	b.Git("add", "-A")
	b.Git("commit", "-qm", "start")
	b.Run("trust", "--yes").Exits(0)
	b.Run("link", "claude-code", "work").Exits(0)
	b.Run("session", "-a", "demo", "-n", "kept", "--autonomy", "edits",
		"write notes.txt stored work ;; cost 0.25 ;; say première réponse").Exits(0)
	owner := b.Command("meltemi", "session", "-a", "demo", "-n", "cut", "--here", "say begun ;; sleep 1h")
	wait := b.Start(owner)
	awaitInLog(b, "cut", `"text":"begun"`)
	b.Run("direct", "cut", "--no-wait", "say never sent").Exits(0)
	b.Check(owner.Process.Kill())
	wait()
	for _, folder := range []string{"config", "data", "project"} {
		copyPortably(b, filepath.Join(b.Root, folder), filepath.Join("testdata", *writeFormat, folder), 0)
	}
}

// copyPortably copies a tree, replacing what depends on the sandbox's path: with placeholders if
// direction is 0, and back if it is 1. The hash is spelt out here, so that changing it fails the test.
func copyPortably(b *harness.Box, from, to string, direction int) {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(b.Dir)))
	replacer := func(pairs ...[2]string) *strings.Replacer {
		var flat []string
		for _, pair := range pairs {
			flat = append(flat, pair[direction], pair[1-direction])
		}
		return strings.NewReplacer(flat...)
	}
	key := [2]string{hash[:10], "PROJECTHASH"}
	inPath := replacer(key, [2]string{".git", "DOTGIT"})
	inText := replacer(key, [2]string{b.Root, "/SANDBOX"})
	b.Check(filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if !bytes.Contains(content, []byte{0}) && !strings.Contains(path, "/objects/") {
			content = []byte(inText.Replace(string(content)))
		}
		target := filepath.Join(to, inPath.Replace(strings.TrimPrefix(path, from)))
		b.Check(os.MkdirAll(filepath.Dir(target), 0o700))
		b.Check(os.WriteFile(target, content, 0o600))
		return err
	}))
}
