package pi

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
)

// What Pi does is tested on the real CLI, in test/real. These tests cover what is read without it.

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestUntrustedSettings(t *testing.T) {
	for settings, want := range map[string]struct{ extensions, refused bool }{
		"\ufeff{\r\n\"defaultModel\": \"a\"}": {},
		`{"extensions":["../x.ts"]}`:          {extensions: true},
		`{"theme":"a","packages":["npm:x"]}`:  {refused: true},
		`{"shell\u0050ath":"./x"}`:            {refused: true},
		`{"addedInALaterVersion":1}`:          {refused: true},
		`{"theme":`:                           {refused: true},
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, ".pi", "settings.json"), settings)
		extensions, err := inspectUntrusted(dir)
		if extensions != want.extensions || fault.Refused.Is(err) != want.refused {
			t.Errorf("%s: %v, %v", settings, extensions, err)
		}
	}
}

// Pi would work in the directory that the file names, whose settings nobody has inspected.
func TestAConversationFromElsewhereIsNotResumed(t *testing.T) {
	store := t.TempDir()
	here := t.TempDir()
	elsewhere := t.TempDir()
	t.Setenv("PI_CODING_AGENT_SESSION_DIR", store)
	write(t, filepath.Join(store, "time_id.jsonl"), `{"type":"session","cwd":`+strconv.Quote(elsewhere)+"}\n")
	if _, err := findSession(elsewhere, "id"); err != nil {
		t.Error(err)
	}
	if file, err := findSession(here, "id"); err == nil {
		t.Errorf("found %s", file)
	}
}

func TestEffortsFollowTheModel(t *testing.T) {
	for entry, want := range map[string][]string{
		`{"reasoning":false}`: nil,
		`{"reasoning":true}`:  {"off", "minimal", "low", "medium", "high"},
		`{"reasoning":true,"thinkingLevelMap":{"off":null,"minimal":null,"xhigh":"max"}}`: {
			"low", "medium", "high", "xhigh",
		},
	} {
		if got := readModel(gjson.Parse(entry)).efforts; !slices.Equal(got, want) {
			t.Errorf("%s: %q", entry, got)
		}
	}
}
