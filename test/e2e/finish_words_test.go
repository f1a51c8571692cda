//go:build unix

package e2e

import "testing"

func TestLandAndPushRefuseAnEmptyOption(t *testing.T) {
	b := newWorkRepo(t)
	b.session("api", "echo fresh > new.txt")
	before := b.sh("git rev-parse HEAD")
	for _, verb := range []string{"land", "push"} {
		for _, flag := range []string{"--branch", "--check"} {
			b.Run(verb, "api", "--yes", flag, "").Exits(2).Says(flag + " is empty")
			b.Run(verb, "api", "--yes", flag, " ").Exits(2).Says(flag + " is empty")
		}
	}
	b.Run("push", "api", "--yes", "--remote=").Exits(2).Says("--remote is empty")
	b.Write("../land.lua", `require("meltemi").land("api", { branch = "", yes = true })`)
	b.Run("run", "../land.lua").Exits(2).Says("--branch is empty")
	b.same(b.sh("git rev-parse HEAD"), before)
}

func TestATurnSuggestsLandOnlyIfItCanWork(t *testing.T) {
	b := newWorkRepo(t)
	b.session("api", "echo theirs > a.txt")
	b.session("web", "echo other > a.txt")
	b.Run("direct", "api", "say done").Exits(0).Says("conflicts with web", "land api brings it home")
	b.sh("echo mine > a.txt; git commit -qam mine")
	b.Run("direct", "api", "say done").Exits(0).Says("sync api resolves that", "diff api shows it").Omits("land api")
}

func TestAnEmptyDiffSaysWhatItWasLimitedTo(t *testing.T) {
	b := newWorkRepo(t)
	b.session("api", "echo fresh > new.txt")
	b.Run("diff", "api", "nwe.txt").Exits(0).Says("api has no changes in nwe.txt.")
	b.Run("diff", "api", "\x1b[2J").Exits(0).Omits("\x1b")
	b.Run("direct", "api", "say done").Exits(0)
	b.Run("diff", "api", "--since", "2").Exits(0).Says("api has no changes since checkpoint 2.")
}

func TestTabCompletesCheckpoints(t *testing.T) {
	b := newWorkRepo(t)
	b.session("api", "echo fresh > new.txt")
	b.Run("direct", "api", "say done").Exits(0)
	const listed = "2\tbefore turn 2\n1\tbefore turn 1\n"
	b.Run("__complete", "revert", "api", "").Exits(0).Says(listed)
	b.Run("__complete", "diff", "api", "--since", "").Exits(0).Says(listed)
	b.Run("__complete", "revert", "nobody", "").Exits(0).Omits("before")
}

func TestAnEmptyFromIsRefused(t *testing.T) {
	b := newWorkRepo(t)
	for _, verb := range []string{"session", "dispatch"} {
		b.Run(verb, "-a", "demo", "--from", "", "say hello").Exits(2).Says("--from is empty")
	}
}
