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
	b.Run("session", "-n", "far", "--detach", "--ask-wait", "1h", "ask 1 make ;; ask 1 cmake").Exits(0)
	first := shell.Await(`\? (\d+) far: run make`)[1]
	shell.Enter("allow " + first)
	shell.Await("allowed " + first + ": run make")
	second := shell.Await(`\? (\d+) far: run cmake`)[1]
	b.Pipe("deny "+second+"\n", "shell").Exits(0).Says("denied " + second + ": run cmake")
	leave(b, shell)
}

func TestTheShellNamesTheProjectOfASessionThatIsNotFromItsOwn(t *testing.T) {
	t.Parallel()
	home := puppetBox(t)
	away := *home
	away.Dir = home.Path("../away")
	away.Write("a.txt", tenLines)
	away.Run("session", "-n", "api", "--detach", "--ask-wait", "1h", "ask 1 make ;; ask 1 cmake").Exits(0)
	shell := openShell(home)
	first := shell.Await(`\? (\d+) api in \S*/away: run make`)[1]
	shell.Enter(`session -n api "ask 1 ninja"`)
	own := shell.Await(`\? (\d+) api: run ninja`)[1]
	shell.Enter("deny " + own)
	shell.Await(`● api +idle +puppet`)

	shell.Enter("attach " + listing(&away, "api").Session)
	shell.Await(`● api +waiting +in \S*/away · puppet`)
	away.Run("allow", first).Exits(0)
	shell.Await(`\? \d+ api in \S*/away: run cmake`)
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
