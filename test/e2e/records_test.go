//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/test/harness"
)

// The log's header can be read, so that the error comes only once the output has begun.
func TestALogThatCannotBeReadToItsEndIsAFailure(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "say early").Exits(0)
	logs, _ := filepath.Glob(b.Path("../data/sessions/*/*.jsonl"))
	b.Check(os.Truncate(logs[0], rpc.MaxLine+1<<20)) // a hole, which takes no room and reads as one long line
	for _, line := range []string{"log s", "log s --events", "export s", "export s --format jsonl"} {
		b.Run(strings.Fields(line)...).Exits(1).Says("early", "longer than the limit")
	}
	b.Run("export", "s", "-o", "s.md").Exits(1).Says("longer than the limit")
	if b.Exists("s.md") {
		t.Error("half an export was left")
	}
}

// eventLines returns the lines of `log --events`, without the result that ends them.
func eventLines(log harness.Outcome) (lines []string) {
	for line := range strings.Lines(log.Exits(0).Stdout) {
		if strings.HasPrefix(line, `{"session":`) {
			lines = append(lines, line)
		}
	}
	return lines
}

func cursorOf(b *harness.Box, line string) string {
	b.T.Helper()
	var event struct {
		Cursor int `json:"cursor"`
	}
	b.Check(jsonx.Unmarshal([]byte(line), &event))
	return strconv.Itoa(event.Cursor)
}

func TestACursorGivesExactlyTheEventsAfterIt(t *testing.T) {
	t.Parallel()
	b := workBox{puppetBox(t)}
	streamed := eventLines(b.Run("session", "-n", "s", "--events", "flood 3\nsay ñ"))
	b.Run("direct", "s", "say second").Exits(0)
	all := eventLines(b.Run("log", "s", "--events"))
	if len(streamed) < 8 || len(all) <= len(streamed) {
		t.Fatalf("%d events were streamed, and %d are in the log", len(streamed), len(all))
	}
	for i, line := range all {
		rest := eventLines(b.Run("log", "s", "--events", "--cursor", cursorOf(b.Box, line)))
		b.same(strings.Join(rest, ""), strings.Join(all[i+1:], ""))
	}
	for _, line := range streamed[:len(streamed)-1] { // the last is the verb's result
		if !slices.Contains(all, line) {
			t.Errorf("the log has another cursor, or none, for the streamed event %s", line)
		}
	}
}

func TestFollowingFromACursorMissesNothingOfALiveSession(t *testing.T) {
	t.Parallel()
	b := workBox{puppetBox(t)}
	b.Run("session", "-n", "s", "--detach", "say first").Exits(0)
	b.Run("wait", "s").Exits(0)
	seen := eventLines(b.Run("log", "s", "--events"))
	cursor := cursorOf(b.Box, seen[len(seen)-1])
	follow := b.Start(b.Command("meltemi", "log", "s", "--follow", "--events", "--cursor", cursor))
	b.Run("direct", "s", "flood 50").Exits(0)
	b.Run("close", "s").Exits(0)
	seen = append(seen, eventLines(follow())...)
	b.same(strings.Join(seen, ""), strings.Join(eventLines(b.Run("log", "s", "--events")), ""))
}

func TestACursorThatNoEventHasIsAUsageError(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "hello").Exits(0)
	for _, cursor := range []string{"3", "99999999", "-1"} {
		b.Run("log", "s", "--cursor="+cursor).Exits(2).Says("cursor")
		b.Run("log", "s", "--follow", "--cursor="+cursor).Exits(2).Says("cursor")
	}
}
