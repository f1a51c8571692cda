package git

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"meltemi/internal/fault"
)

const sampleStat = ":100644 100644 a b R090\x00old\x00:new\x00:000000 100644 0 c " +
	"A\x00tab\tname\x001\t2\t\x00old\x00:new\x00-\t-\ttab\tname\x00"

func TestParseStat(t *testing.T) {
	want := Stat{Added: 1, Removed: 2, Files: []File{
		{Path: ":new", From: "old", Status: "renamed", Added: 1, Removed: 2},
		{Path: "tab\tname", Status: "added", Binary: true},
	}}
	if got := parseStat(sampleStat); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzGitOutput(f *testing.F) {
	f.Add(sampleStat)
	f.Add("id\x00tree\x00parent\x00name\x00mail\x001 +0000\x00message\n\x00\n")
	f.Fuzz(func(t *testing.T, out string) {
		records := strings.Count(out, "\x00") + 1
		if len(parseStatus(splitRecords(out)).untracked) > records ||
			len(parseConflicts(splitRecords(out))) > records || len(parseStat(out).Files) > records ||
			len(parseChanges(splitRecords(out))) > records/2 || len(parseCommits(out)) > records/7 {
			t.Error("more was read than was there")
		}
	})
}

func TestOverlapCountsFoldersButNotPrefixes(t *testing.T) {
	got := Overlap([]string{"a", "ab", "b/c", "d/e", "d/f"}, []string{"a/x", "b", "d/e"})
	if want := []string{"a", "b/c", "d/e"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTooManyUntrackedFilesAreRefused(t *testing.T) {
	c := Checkout{Root: filepath.Join(t.TempDir(), "absent")}
	paths := make([]string, MaxUntrackedFiles+1)
	at := (&status{untracked: paths[1:]}).weigh(c, Refuse)
	past := (&status{untracked: paths}).weigh(c, Refuse)
	if at != nil || !fault.TooLarge.Is(past) {
		t.Errorf("at the limit: %v; past it: %v", at, past)
	}
}
