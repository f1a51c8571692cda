package work

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime/runner"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
)

// PushRequest is the options of `push`.
type PushRequest struct {
	Branch string `json:"branch,omitzero" help:"the remote branch; meltemi/SESSION by default"`
	Remote string `json:"remote,omitzero" help:"the remote; by default the one that git push would use"`
	PR     bool   `json:"pr,omitzero" help:"also open a pull request, with gh or glab"`
	HandoverRequest
}

// Pushed is the result of `push`.
type Pushed struct {
	OfSession
	worktree.Export
	Pushed bool `json:"pushed"` // false for a preview, and when the remote has it all
	Checked
	// Forge is the program that opens the pull request, if one was asked for, and URL its address once it has.
	Forge string `json:"forge,omitzero"`
	URL   string `json:"url,omitzero"`
	consent.Preview
}

// Push puts a session's own changes on a branch of a remote, and opens a pull request if asked to.
func (f *Files) Push(ctx context.Context, session store.Found, request PushRequest, say Say) (r Pushed, err error) {
	r.OfSession = named(session.Header)
	work, err := f.Of(ctx, session.Header)
	if err != nil {
		return r, err
	}
	var host forge
	r.Export, err = work.Push(ctx, worktree.Pushing{
		Handover: f.handover(session, request.HandoverRequest, say, &r.Checked),
		Remote:   request.Remote,
		Branch:   request.Branch,
		Prepare: func(remote worktree.Remote) (err error) {
			if request.PR {
				host, err = findForge(remote)
			}
			return err
		},
	})
	if err != nil {
		return r, err
	}
	r.Forge = host.name
	opensRequest := request.PR && (len(r.Commits) > 0 || r.Tip != "")
	switch {
	case !request.Yes && len(r.Commits) > 0:
		r.Preview = consent.Preview{Question: "Push " + r.Name + "?", Token: r.Export.Token}
	case !request.Yes && opensRequest:
		r.Preview = consent.Preview{Question: "Open a pull request for " + r.Branch + "?", Token: r.Export.Token}
	case request.Yes:
		r.Pushed = len(r.Commits) > 0
		if opensRequest {
			r.URL, err = host.open(ctx, session.Header.Project, r.Export)
		}
	}
	if err != nil {
		return r, fault.From(err).After(r)
	}
	return r, nil
}

// forge is the program that opens pull requests on a remote's host. It uses the login that it has itself.
type forge struct {
	name, path string
	remote     worktree.Remote
}

// findForge goes by the remote's address, and for a host that does not say what it is by what is installed.
func findForge(remote worktree.Remote) (forge, error) {
	names := []string{"gh", "glab"}
	switch address := strings.ToLower(remote.URL); {
	case strings.Contains(address, "github."):
		names = names[:1]
	case strings.Contains(address, "gitlab."):
		names = names[1:]
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return forge{name, path, remote}, nil
		}
	}
	return forge{}, fault.NotFound.Errorf("--pr needs %s, which is not on PATH", strings.Join(names, " or ")).
		Try("install it and sign in, or leave out --pr")
}

// open opens a pull request for a branch that has been pushed, and returns its address.
func (f forge) open(ctx context.Context, project string, pushed worktree.Export) (string, error) {
	title, body, _ := strings.Cut(strings.TrimSpace(pushed.Description), "\n")
	body = strings.TrimSpace(body)
	argv := []string{f.path, "pr", "create", "--head=" + pushed.Branch, "--title=" + title, "--body=" + body}
	base := "--base="
	if f.name == "glab" {
		argv = []string{
			f.path, "mr", "create", "--yes", "--source-branch=" + pushed.Branch,
			"--title=" + title, "--description=" + body,
		}
		base = "--target-branch="
	}
	if f.remote.Upstream != "" {
		argv = append(argv, base+f.remote.Upstream)
	}
	const limit = 2 * time.Minute
	exit, err := runner.Runner{}.Run(ctx, limit, scope.Command{Argv: argv, Dir: project})
	if err != nil {
		return "", err
	}
	// What comes before those words may name an address that is not the request's.
	aroundNews := regexp.MustCompile(`(?:pull|merge) request.* already exists`).Split(exit.Output, 2)
	isOpenAlready := len(aroundNews) == 2
	addresses := regexp.MustCompile(`https?://\S+`).FindAllString(aroundNews[len(aroundNews)-1], -1)
	switch {
	case !exit.OK && !isOpenAlready:
		return "", fault.Failed.Errorf("%s is pushed, but %s %s", pushed.Branch, f.name, exit.Failure()).
			Try("remove the cause, and push with --pr again")
	case len(addresses) == 0:
		return "", nil
	}
	return addresses[len(addresses)-1], nil
}
