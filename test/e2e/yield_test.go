//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"meltemi/test/harness"
)

func ownVerb(name string) string {
	return fmt.Sprintf(`require("meltemi").command(%q, {
		help = "My own way", run = function(args) return "mine " .. args[1] end })`, name)
}

func TestAUsersVerbWinsOverALaterBuiltIn(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	for _, name := range []string{"exec", "open", "path", "sync", "push"} {
		b.Write("../config/init.lua", ownVerb(name))
		for _, ran := range []harness.Outcome{b.Run(name, "x"), b.Pipe(name+" x\n", "shell")} {
			ran.Exits(0).Says("`" + name + "` is your verb")
			if ran.Stdout != "mine x\n" || strings.Count(ran.Stderr, "\n") != 1 {
				t.Errorf("want the result and a one-line notice from %s", ran)
			}
		}
		b.Run("help", name).Exits(0).Says("My own way").Omits("SESSION", "your verb")
		b.Run(name, "--help").Exits(0).Says("My own way")
		for _, args := range [][]string{{"help"}, {"__complete", name[:3]}, {"__complete", name}} {
			listing := b.Run(args...).Says("My own way")
			listed := strings.Count(listing.Stdout, "  "+name+" ") + strings.Count(listing.Stdout, name+"\t")
			if listed != 1 {
				t.Errorf("want %s once from %s", name, listing)
			}
		}
	}
}

func TestLuaKeepsTheBuiltInThatAUsersVerbHides(t *testing.T) {
	b, dir := newFolderBox(t)
	b.Write("../config/init.lua", `local m = require("meltemi")
		m.command("path", { run = function(args) return "at " .. m.path(args[1]).dir end })
		m.command("exec", { run = function(args) return m.exec(args[1]).output end })`)
	b.same(b.Run("path", "api").Exits(0).Stdout, "at "+dir+"\n")
	b.same(b.Run("exec", "echo here", "--json").Exits(0).Stdout, `"here\n"`+"\n")
}

func TestAVerbThatHidesNothingHasNoNotice(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("../config/init.lua", ownVerb("deploy"))
	b.Run("deploy", "x").Exits(0).Omits("your verb")
}

func TestOlderBuiltInNamesStayRefused(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	for _, name := range []string{"land", "policy", "help"} {
		b.Write("../config/init.lua", ownVerb(name))
		b.Run("mine").Exits(3).Says(fmt.Sprintf("there is already a verb %q", name))
	}
}

func TestABrokenInitDoesNotTurnAUsersVerbIntoTheBuiltIn(t *testing.T) {
	b, dir := newFolderBox(t)
	b.Write("../config/init.lua", ownVerb("path")+` error("slip")`)
	b.Run("path", "api").Exits(3).Says("slip").Omits(dir)
}
