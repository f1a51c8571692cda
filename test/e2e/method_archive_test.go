//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"meltemi/test/harness"
)

// wideChange writes a change over many capabilities, half of them new, and another that it overtakes.
func wideChange(b *harness.Box) {
	var tests string
	for i := range 30 {
		name := fmt.Sprint("R", i)
		delta := "## ADDED Requirements\n" + requirementBlock(name, "be new")
		if i%2 == 0 {
			b.Write(fmt.Sprintf(".meltemi/specs/c%d/spec.md", i), requirementBlock(name, "be old"))
			delta = strings.Replace(delta, "ADDED", "MODIFIED", 1)
		}
		b.Write(fmt.Sprintf(".meltemi/changes/wide/specs/c%d/spec.md", i), delta)
		tests += "// Scenario: " + name + " works\n"
	}
	b.Write(".meltemi/changes/other/specs/c0/spec.md", "## MODIFIED Requirements\n"+requirementBlock("R0", "differ"))
	b.Write("a_test.go", tests)
	b.Run("project").Exits(0)
}

// projectContents maps every file and folder to its text, with the archive's date left out.
func projectContents(b *harness.Box) map[string]string {
	all := map[string]string{}
	date := regexp.MustCompile(`\d{4}-\d\d-\d\d`)
	b.Check(fs.WalkDir(os.DirFS(b.Dir), ".", func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(b.Path(path))
		all[date.ReplaceAllString(path, "DATE")] = string(text)
		return err
	}))
	return all
}

func TestMethodArchiveIsAllOrNothingWhenKilled(t *testing.T) {
	t.Parallel()
	kills := killsToTry()
	b := harness.New(t)
	wideChange(b)
	pristine := b.Path("../pristine")
	b.Check(os.CopyFS(pristine, os.DirFS(b.Dir)))
	before := projectContents(b)
	began := time.Now()
	b.Run("archive", "wide").Exits(0)
	lasts := time.Since(began)
	after := projectContents(b)

	random := rand.New(rand.NewPCG(7, 8))
	outcomes := map[string]int{}
	for i := range kills {
		b.Check(os.RemoveAll(b.Dir))
		b.Check(os.CopyFS(b.Dir, os.DirFS(pristine)))
		archive := b.Command("meltemi", "archive", "wide")
		wait := b.Start(archive)
		if i%3 == 0 { // the last renames are too brief to meet by chance
			for deadline := time.Now().Add(harness.Patience); b.Exists(".meltemi/changes/wide") &&
				time.Now().Before(deadline); {
				time.Sleep(10 * time.Microsecond)
			}
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(lasts))))
		}
		_ = archive.Process.Kill()
		wait()
		left := projectContents(b)
		for file, text := range left {
			if !strings.HasSuffix(file, ".archiving") && text != before[file] && text != after[file] {
				t.Fatalf("kill %d left %s half-written: %q", i, file, text)
			}
		}
		b.Run("validate").Exits(0)
		settled := projectContents(b)
		outcomes[fmt.Sprintf("archived=%t recovered=%t", maps.Equal(settled, after), !maps.Equal(settled, left))]++
		if maps.Equal(settled, before) {
			b.Run("archive", "wide").Exits(0)
		}
		if !maps.Equal(projectContents(b), after) {
			t.Fatalf("kill %d left neither all nor nothing: %v", i, settled)
		}
	}
	t.Log(outcomes)
}

func TestMethodArchiveThatCannotWriteChangesNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	wideChange(b)
	b.Write(".meltemi/changes/archive", "a file in the folder's place")
	before := projectContents(b)
	b.Run("archive", "wide").Exits(1)
	if !maps.Equal(projectContents(b), before) {
		t.Error("a failed archive changed the project")
	}
}

// A limit on file size fails a write part-way, as a full disk does, after other specs have been staged.
func TestMethodArchiveThatRunsOutOfRoomChangesNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	wideChange(b)
	b.Write(".meltemi/specs/c8/spec.md", strings.Repeat("A long preamble.\n", 1<<14)+requirementBlock("R8", "be old"))
	before := projectContents(b)
	b.Start(b.Command("sh", "-c", "ulimit -f 128; exec meltemi archive wide"))().Exits(1).Says("nothing was archived",
		"c8")
	if !maps.Equal(projectContents(b), before) {
		t.Error("a failed archive changed the project")
	}
	b.Run("archive", "wide").Exits(0)
}
