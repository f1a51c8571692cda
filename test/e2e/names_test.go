//go:build unix

package e2e

import (
	"testing"
)

// twoProjects each have a session api that wrote a file: in the first it is live, in the second it has ended.
func twoProjects(t *testing.T) (first, second workBox) {
	first = newWorkRepo(t)
	first.Run("session", "-a", "demo", "-n", "api", "--detach", "write first.txt first").Exits(0)
	first.Run("wait", "api").Exits(0)

	elsewhere := *first.Box
	elsewhere.Dir = first.Path("../second")
	second = workBox{&elsewhere}
	second.Write("a.txt", tenLines)
	second.Repository()
	second.Run("session", "-a", "demo", "-n", "api", "write second.txt second").Exits(0)
	return first, second
}

func TestANameMeansTheSessionOfThisProject(t *testing.T) {
	first, second := twoProjects(t)
	files := first.everything()
	log := rawLog(first.Box, "api")

	second.Run("direct", "api", "write later.txt later").Exits(0)
	second.Run("revert", "api", "--yes").Exits(0)
	second.Run("close", "api").Exits(0)
	second.Run("land", "api", "--yes").Exits(0)
	second.same(second.Git("ls-files"), "a.txt\nsecond.txt")

	first.same(first.everything(), files)
	first.same(rawLog(first.Box, "api"), log)
	first.same(listing(first.Box, "api").State, "idle")
	first.Run("diff", "api").Exits(0).Says("first.txt").Omits("second.txt", "later.txt")
}

func TestANameMeansTheSessionOfTheClientsProjectOnTheSocket(t *testing.T) {
	first, second := twoProjects(t)
	first.Run("close", "api").Exits(0)
	_, endpoint := startServe(first.Box)
	ofFirst := dial(first.Box, endpoint)
	ofFirst.call("initialize", "{}")
	ofFirst.expect("direct", `["api","say in the first"]`, `"text":"in the first"`)

	ofSecond := dial(second.Box, endpoint)
	ofSecond.call("initialize", `{"dir":"`+second.Dir+`"}`)
	ofSecond.expect("direct", `["api","say in the second"]`, listing(second.Box, "api").Session)
	ofSecond.expect("close", `["api"]`, listing(second.Box, "api").Session)
	first.same(listing(first.Box, "api").State, "idle")
	first.Run("log", "api").Exits(0).Omits("in the second")
}

func TestAnotherProjectsSessionIsReachedByIDAndItsProjectIsNamed(t *testing.T) {
	first, second := twoProjects(t)
	first.Run("session", "-a", "demo", "-n", "only", "--detach").Exits(0)
	only := listing(first.Box, "only").Session
	second.Run("close", "only").Exits(1).Says(`no session "only" in this project`, first.Dir, only)
	first.same(listing(first.Box, "only").State, "idle")

	id := listing(first.Box, "api").Session
	for _, args := range [][]string{{"direct", id, "say by id"}, {"revert", id, "--yes"}, {"close", id}} {
		second.Run(args...).Exits(0).Says("another project, " + first.Dir)
	}
	first.Run("log", "api").Exits(0).Says("by id")
	first.same(listing(first.Box, "api").State, "closed")

	first.Run("direct", "api", "write landed.txt landed").Exits(0).Omits("another project")
	files := second.everything()
	second.Run("land", id, "--yes").Exits(0).Says("another project, " + first.Dir)
	first.same(first.Read("landed.txt"), "landed\n")
	second.same(second.everything(), files)
}

func TestANameThatIsTakenInAnotherCaseIsGivenAsItsHolderSpellsIt(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "API", "say first").Exits(0)
	b.Run("session", "-n", "api", "--detach").Exits(0)
	b.Run("session", "-n", "API", "say hi").Exits(3).Says("already called api", "`direct api`", "`close api`")
	b.Run("direct", "API", "say resumed").Exits(3).Says("`close api`")
	b.Run("direct", "api", "say reached").Exits(0).Says("reached")
	b.Run("close", "api").Exits(0)
	b.Run("direct", "API", "say resumed").Exits(0).Says("resumed")
}
