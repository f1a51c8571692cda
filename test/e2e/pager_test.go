//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"
)

// standInPager keeps what it is given, and shows none of it.
const standInPager = "#!/bin/sh\ncat > \"$HOME/paged\"\necho \"paging with LESS=$LESS and [$*]\"\n"

func TestALongDiffIsPagedOnATerminal(t *testing.T) {
	b := newWorkRepo(t)
	b.session("long", "seq -f 'row %g' 100 > new.txt")
	b.session("wide", "seq -s ' row ' 500 > new.txt")
	b.session("short", "echo row 100 > new.txt")
	b.Write("../bin/pager", standInPager)
	plain := b.Env
	expect := func(session, want string, variables ...string) {
		t.Helper()
		b.Env = slices.Concat(plain, variables)
		terminal := b.Terminal("diff", session)
		status := terminal.Wait()
		shown := terminal.Text()
		shownTwice := strings.Contains(shown, "paging") && strings.Contains(shown, "row")
		if status != 0 || !strings.Contains(shown, want) || shownTwice {
			t.Errorf("diff %s with %q: want only %q, got exit %d and:\n%s", session, variables, want, status, shown)
		}
	}
	expect("long", "+row 100") // less is not installed yet
	b.Write("../bin/less", standInPager)
	for _, pager := range []string{"", "cat", "missing", "false"} {
		expect("long", "+row 100", "PAGER="+pager)
	}
	expect("short", "+row 100")
	expect("wide", "paging")
	expect("long", "LESS=S and [-x]", "PAGER=pager -x", "LESS=S")
	expect("long", "[two words]", "PAGER=pager 'two words'")
	expect("long", "LESS=FRX and []")
	if paged := b.Read("../home/paged"); !strings.Contains(paged, "+row 100") || !strings.Contains(paged, "\x1b[") {
		t.Errorf("want the coloured patch, got %q", paged)
	}
	expect("long", "paging", "NO_COLOR=1")
	if paged := b.Read("../home/paged"); strings.Contains(paged, "\x1b") {
		t.Errorf("want no colours, got %q", paged)
	}
	b.Run("diff", "long").Exits(0).Says("+row 100").Omits("paging")

	shell := openShell(b.Box)
	shell.Enter("diff long")
	shell.Await(`(?s)paging with LESS=FRX.*meltemi>`)
	leave(b.Box, shell)
}
