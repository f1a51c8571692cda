//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// The request is another terminal's, so the shell does not show it unless it is asked to.
func TestListingRequestsInTheShellCountsAsSeeingThem(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"pending", "meltemi pending", "pending --no-color", ""} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			b := puppetBox(t)
			asker := b.Start(b.Command("meltemi", "session", "-n", "s", "--ask-wait", "1h", "ask 1 make"))
			id := awaitRequest(b, "s")
			shell := openShell(b)
			if line == "" {
				shell.Enter("allow " + id)
				shell.Await("was not on the screen")
			} else {
				shell.Enter(line)
			}
			shell.Await(`\? ` + id + ` s wants to run make`)
			shell.Enter("=6*7") // its answer comes after all that the listing does
			shell.Await(`\n42\n`)
			if state := listing(b, "s").State; state != "waiting" {
				t.Fatalf("the session is %s before the request was seen and answered", state)
			}
			shell.Enter("allow " + id)
			asker().Exits(0).Says(`"once"`)
			leave(b, shell)
		})
	}
}

func TestAShellConfirmsAnAnswerToASessionThatItDoesNotFollow(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	shell := openShell(b)
	b.Run("session", "-n", "far", "--detach", "--ask-wait", "1h", "ask 2 make").Exits(0)
	shell.Await(`\? 1 far: run make`)
	shell.Enter("allow 1")
	shell.Await("allowed 1: run make")
	shell.Await(`\? 2 far: run make`)
	b.Pipe("deny 2\n", "shell").Exits(0).Says("denied 2: run make")
	leave(b, shell)
}

func TestTheShellNamesTheProjectOfASessionThatIsNotFromItsOwn(t *testing.T) {
	t.Parallel()
	home := puppetBox(t)
	away := *home
	away.Dir = home.Path("../away")
	away.Write("a.txt", tenLines)
	away.Run("session", "-n", "api", "--detach", "--ask-wait", "1h", "ask 2 make").Exits(0)
	shell := openShell(home)
	shell.Await(`\? 1 api in \S*/away: run make`)
	shell.Enter(`session -n api "ask 1 ninja"`)
	shell.Await(`\? 2 api: run ninja`)
	shell.Enter("deny 2")
	shell.Await(`● api +idle +puppet`)

	shell.Enter("attach " + listing(&away, "api").Session)
	shell.Await(`● api +waiting +in \S*/away · puppet`)
	away.Run("allow", "1").Exits(0)
	shell.Await(`\? 3 api in \S*/away: run make`)
	shell.Enter("/detach")
	leave(home, shell)
}

func TestTheGreetingComesBeforeARequestThatWasAlreadyWaiting(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "far", "--detach", "--ask-wait", "1h", "ask 1 make").Exits(0)
	awaitRequest(b, "far")
	shell := openShell(b)
	shell.Await("far wants to run make")
	_, afterRequest, _ := strings.Cut(shell.Text(), "far wants to run make")
	if strings.Contains(afterRequest, "Tab completes") {
		t.Errorf("the request came before the end of the greeting:\n%s", shell.Text())
	}
	leave(b, shell)
}
