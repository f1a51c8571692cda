//go:build unix

package e2e

import "testing"

func TestLandAndPushRefuseAnEmptyOption(t *testing.T) {
	b := newWorkRepo(t)
	b.session("api", "echo fresh > new.txt")
	before := b.sh("git rev-parse HEAD")
	for _, verb := range []string{"land", "push"} {
		for _, flag := range []string{"--branch", "--check", "--message"} {
			b.Run(verb, "api", "--yes", flag, "").Exits(2).Says(flag + " is empty")
			b.Run(verb, "api", "--yes", flag, " ").Exits(2).Says(flag + " is empty")
		}
	}
	b.Run("push", "api", "--yes", "--remote=").Exits(2).Says("--remote is empty")
	b.Write("../land.lua", `require("meltemi").land("api", { branch = "", yes = true })`)
	b.Run("run", "../land.lua").Exits(2).Says("--branch is empty")
	b.same(b.sh("git rev-parse HEAD"), before)
}
