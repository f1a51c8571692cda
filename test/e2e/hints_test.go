//go:build unix

package e2e

import "testing"

// A hint that named the session would have the reader land another one.
func TestAHintGivesTheIDWhereTheNameMeansAnotherSession(t *testing.T) {
	home := newWorkRepo(t)
	var first struct {
		Session string `json:"session"`
	}
	home.Run("session", "-a", "demo", "-n", "api", "--json", "write first.txt first").Exits(0).JSON(&first)
	id := first.Session
	home.Run("wait", id).Exits(0).Says("land api brings it home")

	away := *home.Box
	away.Dir = home.Path("../away")
	away.Write("a.txt", tenLines)
	away.Repository()
	byID := "diff " + id + " shows it · land " + id + " brings it home"
	away.Run("direct", id, "write more.txt more").Exits(0).Says(byID)
	away.Run("wait", id).Exits(0).Says(byID)
	away.Run("log", id).Exits(0).Says(byID).Omits("land api")
	away.Run("direct", id, "--no-wait", "say later").Exits(0).Says("meltemi attach " + id)
	away.Run("wait", id).Exits(0)
	away.Run("close", id).Exits(0)

	home.Run("session", "-a", "demo", "-n", "api", "write newer.txt newer").Exits(0).Says("land api brings it home")
	home.Run("log", id).Exits(0).Says(byID)
}
