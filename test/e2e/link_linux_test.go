package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"meltemi/test/harness"
)

// linkedAccounts lists the linked profiles, each of which must have its folder.
func linkedAccounts(b *harness.Box) (names []string) {
	b.T.Helper()
	var rows []struct {
		ID      string `json:"id"`
		Linked  bool   `json:"linked"`
		Context string `json:"context"`
	}
	b.Run("fleet", "--json").Exits(0).JSON(&rows)
	for _, row := range rows {
		if row.Linked {
			names = append(names, row.ID)
			if !b.Exists(row.Context) {
				b.T.Fatalf("%s has no folder", row.ID)
			}
		}
	}
	return names
}

func requireEntries(b *harness.Box, dir string, want ...string) {
	b.T.Helper()
	entries, err := os.ReadDir(b.Path(dir))
	b.Check(err)
	if !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		b.T.Errorf("%s holds %v, want %v", dir, entries, want)
	}
}

func TestKillsDuringLinkLoseNoAccount(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	began := time.Now()
	b.Run("link", "codex", "first").Exits(0)
	whole := time.Since(began)
	random := rand.New(rand.NewPCG(3, 4))
	want := []string{"codex-first"}
	for i := range killsToTry() {
		name := fmt.Sprint("n", i)
		shown := killAtRandom(b, random, whole, "link", "codex", name).Stdout
		if got := linkedAccounts(b); !slices.Contains(got, "codex-"+name) {
			if strings.Contains(shown, "Linked") || !slices.Equal(got, want) {
				t.Fatalf("kill %d said %q, and left %v of %v", i, shown, got, want)
			}
			b.Run("link", "codex", name).Exits(0)
		}
		want = append(want, "codex-"+name)
	}
	// What a kill during the write leaves, which few runs come upon by chance.
	b.Write("../config/.subscriptions.toml.123.tmp", "[[fleet.pro")
	b.Run("link", "codex", "last").Exits(0)
	if got := linkedAccounts(b); !slices.Equal(got, append(want, "codex-last")) {
		t.Errorf("got %v, want %v and the last", got, want)
	}
	requireEntries(b, "../config", "subscriptions.toml")
}

// A limit on file size stands in for a full disk: writes past it fail in the same way.
func TestLinkOnAFullDiskChangesNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Run("link", "codex", "first").Exits(0)
	before := b.Read("../config/subscriptions.toml")
	for _, verb := range []string{"link codex second", "unlink codex-first"} {
		b.Start(b.Command("sh", "-c", "ulimit -f 0; exec meltemi "+verb))().Exits(1).
			Says("subscriptions.toml cannot be written", "nothing was changed")
	}
	if after := b.Read("../config/subscriptions.toml"); after != before {
		t.Errorf("subscriptions.toml became %q", after)
	}
	requireEntries(b, "../config", "subscriptions.toml")
	requireEntries(b, "../data/accounts", "codex-first")
	b.Run("link", "codex", "second").Exits(0).Says("accounts/codex-second ")
}
