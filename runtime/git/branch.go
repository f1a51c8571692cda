package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
)

// HeadRef returns the reference that HEAD is on, or HEAD if it is on none.
func (c Checkout) HeadRef(ctx context.Context) (string, error) {
	ref, err := c.Optional(ctx, "symbolic-ref", "--quiet", "HEAD")
	return cmp.Or(ref, "HEAD"), err
}

// RefMove is a reference that goes from one commit to another. An empty From says that it must not exist.
type RefMove struct{ Ref, From, To, Why string }

// MoveRef locks a reference, runs meanwhile, and moves the reference if that succeeds. A `git commit` that
// overlaps it fails whole, so it cannot take along what meanwhile stages. If this process is killed, git
// releases the lock.
func (c Checkout) MoveRef(ctx context.Context, move RefMove, meanwhile func() error) error {
	args := []string{"-c", "core.filesRefLockTimeout=3000", "update-ref", "-m", move.Why, "--stdin"}
	cmd := c.command(ctx, args)
	var said bytes.Buffer
	cmd.Stderr = &said
	orders, noInput := cmd.StdinPipe()
	answers, noOutput := cmd.StdoutPipe()
	if err := cmp.Or(noInput, noOutput); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return c.explain(ctx, args, err, "")
	}
	from := cmp.Or(move.From, strings.Repeat("0", len(move.To)))
	fmt.Fprintf(orders, "start\nupdate %s %s %s\nprepare\n", move.Ref, move.To, from)
	var failed error
	if awaitLine(answers, "prepare: ok") {
		failed = meanwhile()
		if failed == nil {
			fmt.Fprintln(orders, "commit")
		}
	}
	_ = orders.Close()
	_, _ = io.Copy(io.Discard, answers)
	ended := cmd.Wait()
	return cmp.Or(failed, c.explain(ctx, args, ended, said.String()))
}

func awaitLine(from io.Reader, wanted string) bool {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		if lines.Text() == wanted {
			return true
		}
	}
	return false
}

// operations names the files that git keeps during an operation in which a commit has a meaning of its own.
var operations = [][2]string{
	{"MERGE_HEAD", "merge"},
	{"rebase-merge", "rebase"},
	{"rebase-apply", "rebase"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"REVERT_HEAD", "revert"},
	{"BISECT_LOG", "bisect"},
}

// Operation names the operation that is under way in a git folder, if any. has says whether that holds a file.
func Operation(has func(name string) bool) string {
	for _, operation := range operations {
		if has(operation[0]) {
			return operation[1]
		}
	}
	return ""
}

// OperationFiles lists the files and folders whose removal makes git forget any operation that is under way.
func OperationFiles() []string {
	files := []string{"MERGE_MSG", "MERGE_MODE", "REBASE_HEAD", "sequencer", "BISECT_START"}
	for _, operation := range operations {
		files = append(files, operation[0])
	}
	return files
}
