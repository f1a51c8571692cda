package sandboxnet

import (
	"slices"
	"strings"
	"testing"
)

func TestAHostAsksOnceAndAYesOutlastsAResume(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	other := u.site(publicAddress)
	u.open("a")
	u.direct("a", yes, "run probe many 20 one.test"+site.port+" & probe many 20 one.test"+other.port+"; wait").
		asks("one.test")
	u.wantHits(site, 20)
	u.wantHits(other, 20)
	u.Run("close", "a").Exits(0)
	u.direct("a", no, "run probe tunnel one.test"+site.port).asks().prints(hello)
	u.open("b")
	u.direct("b", no, "run probe tunnel one.test"+site.port).asks("one.test").prints("403")
}

func TestANoIsNotAskedAgain(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	get := "run probe many 5 sub.one.test" + site.port
	u.open("a")
	u.direct("a", no, get).asks("sub.one.test").prints("403").tells(1, "meltemi grant a sub.one.test")
	u.direct("a", yes, get).asks().prints("403").tells(0, "blocked")
	u.Run("close", "a").Exits(0)
	u.direct("a", yes, get).asks().prints("meltemi grant a sub.one.test")
	u.wantHits(site, 0)
}

func TestAWiderGrantOrARuleUndoesANo(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	u.open("a")
	u.direct("a", no, "run probe get sub.one.test"+site.port+" two.test"+site.port).asks("sub.one.test", "two.test")
	u.Run("grant", "a", "*.one.test").Exits(0)
	u.direct("a", no, "run probe get sub.one.test"+site.port).asks().prints(hello)
	u.Write("../config/permissions.toml", "[[rule]]\neffect = 'allow'\nhost = 'two.test'\n")
	u.Run("reload").Exits(0)
	u.direct("a", no, "run probe get two.test"+site.port).asks().prints(hello)
}

func TestACancelledQuestionIsNoAnswer(t *testing.T) {
	u := newUser(t)
	get := "run probe get one.test" + u.site(publicAddress).port
	u.open("a", "--ask-wait", "2m")
	u.Run("direct", "a", "--no-wait", get).Exits(0)
	u.Eventually("the question", func() bool {
		return strings.Contains(u.Run("pending", "--json").Stdout, `"thing":"one.test"`)
	})
	u.Run("cancel", "a").Exits(0)
	u.direct("a", yes, get).asks("one.test").prints(hello)
}

func TestWithNobodyToAskBothLearnOfTheGrant(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	u.follow(nil, "session", "-a", "demo", "-n", "a", "run probe get one.test"+site.port).asks().
		prints("403", "meltemi grant a one.test").tells(1, "`meltemi grant a one.test` allows it")
	u.wantHits(site, 0)
}

const puppet = "[[fleet.custom]]\nid = 'puppet'\ncommand = ['puppet']\nstate = []\n"

func TestTheNextPromptSaysWhatWasBlocked(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	u.Write("../config/config.toml", puppet)
	u.open("a", "-a", "puppet", "--ask-wait", "1ms")
	u.Run("direct", "a", "--no-wait", "spawn probe get one.test"+site.port).Exits(0)
	u.Eventually("the notice", func() bool { return u.logHas("a", "blocked an attempt") })
	u.direct("a", no, "echo").prints("meltemi grant a one.test")
}

func TestRulesAndHooksJudgeConnections(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	closed := u.site(publicAddress)
	u.Write("../config/permissions.toml", `
[[rule]]
effect = "allow"
host = "one.test"
[[rule]]
effect = "deny"
host = "two.test"
reason = "not that one"
[[rule]]
effect = "ask"
host = "three.test"
`)
	u.Write("../config/init.lua", `require("meltemi").on("permission", function(action)
  if action.url == "tcp://one.test`+closed.port+`" then return "deny", "not that port" end
end)`)
	u.open("a")
	u.Run("grant", "a", "two.test", "three.test").Exits(0)
	u.direct("a", yes, "run probe get one.test"+site.port+" one.test"+closed.port+" TWO.test."+site.port).asks().
		prints(hello, "not that port", "not that one")
	u.wantHits(site, 1)
	u.wantHits(closed, 0)
	u.direct("a", yes, "run probe many 5 three.test"+site.port).asks("").prints(hello)
	u.direct("a", no, "run probe many 5 three.test"+site.port).asks("").prints("403").tells(0, "meltemi grant")
	u.wantHits(site, 6)
}

func TestGrantAndRevoke(t *testing.T) {
	for _, state := range []string{"live", "ended"} {
		t.Run(state, func(t *testing.T) {
			u := newUser(t)
			site := u.site(publicAddress)
			local := u.site("127.0.0.1")
			get := "run probe get one.test" + site.port + " localhost" + local.port
			u.open("a")
			if state == "ended" {
				u.Run("close", "a").Exits(0)
			}
			u.Run("grant", "a", "one.test", local.port).Exits(0)
			u.direct("a", no, get).asks()
			u.Run("grant", "a", "one.test", local.port, "--revoke").Exits(0)
			u.direct("a", no, get).asks("one.test", local.port)
			u.Run("grant", "a", "one.test", local.port, "--always").Exits(0)
			u.direct("a", no, get).asks()
			u.open("b")
			u.direct("b", no, get).asks()
			u.Run("grant", "b", "one.test", local.port, "--always", "--revoke").Exits(0)
			u.direct("b", no, get).asks("one.test", local.port)
			u.wantHits(site, 3)
			u.wantHits(local, 3)
		})
	}
}

func TestAllowAlwaysKeepsThatHostOrPortOnly(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	local := u.site("127.0.0.1")
	other := u.site("127.0.0.1")
	get := "run probe get one.test" + site.port + " localhost" + local.port
	u.open("a")
	u.direct("a", append(slices.Clone(yes), "--always"), get).asks("one.test", local.port)
	u.open("b")
	u.direct("b", no, get+" localhost"+other.port).asks(other.port)
	u.wantHits(site, 2)
	u.wantHits(local, 2)
	u.wantHits(other, 0)
}

func TestTheAddressOfANameIsJudgedToo(t *testing.T) {
	u := newUser(t)
	local := u.site("127.0.0.1")
	private := u.site(privateAddress)
	everywhere := u.site("0.0.0.0")
	u.Write("../config/permissions.toml", "[[rule]]\neffect = 'allow'\nkind = 'fetch'\n")
	get := "run probe get inward.test" + local.port + " intranet.test" + private.port +
		" machine.test" + everywhere.port
	u.open("a")
	u.direct("a", no, get).asks(local.port, privateAddress, everywhere.port)
	u.direct("a", no, "run probe get one.test"+u.site(publicAddress).port).asks().prints(hello)
	u.open("b", "--autonomy", "autonomous")
	u.direct("b", yes, get).asks(local.port, privateAddress, everywhere.port)
	for _, site := range []*server{local, private, everywhere} {
		u.wantHits(site, 1)
	}
}

func TestARuleOnAnAddressHoldsUnderEveryName(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	local := u.site("127.0.0.1")
	u.Write("../config/permissions.toml", "[[rule]]\neffect = 'deny'\nhost = ['localhost', '"+publicAddress+"']\n")
	u.open("a")
	u.Run("grant", "a", "one.test", "inward.test", local.port).Exits(0)
	u.direct("a", yes, "run probe get one.test"+site.port+" inward.test"+local.port+" 127.0.0.1"+local.port).asks()
	u.wantHits(site, 0)
	u.wantHits(local, 0)
}

func TestBlockedChecksNameTheGrant(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	local := u.site("127.0.0.1")
	check := "probe get one.test" + site.port + " localhost" + local.port
	u.Run("dispatch", "-a", "demo", "-n", "a", "--check", check, "write new.txt text").Exits(1).
		Says("blocked", "one.test "+local.port)
	u.open("b")
	u.direct("b", no, "write new.txt text")
	advice := "meltemi grant b one.test " + local.port
	u.Run("exec", "b", "--", check).Exits(1).Says("blocked", advice)
	u.Run("exec", "b", "--json", "--", check).Says(`"blocked":["one.test","` + local.port + `"]`)
	u.Run("land", "b", "--yes", "--check", check).Exits(1).Says("blocked", advice)
	u.wantHits(site, 0)
	u.wantHits(local, 0)
	u.Run("grant", "b", "one.test", local.port).Exits(0)
	u.Run("exec", "b", "--", check).Exits(0).Says(hello)
	u.Run("land", "b", "--yes", "--check", check).Exits(0)
}
