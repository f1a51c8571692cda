package worktree

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/private"
	"meltemi/runtime/runner"
)

// Pushing says where to push. Either name may be empty, for the usual one.
type Pushing struct {
	Handover
	Remote, Branch string
	// Prepare, if set, is told where the push goes before anything is done, and may refuse.
	Prepare func(Remote) error
}

// Remote is one of the user's remotes.
type Remote struct {
	Name, URL string
	// Upstream is its branch that the user's own follows, if any.
	Upstream string
}

// Push puts the session's own changes on a branch of a remote. They go on the newest of the user's commits
// that the remote has, so that nothing of the user's is published with them. The session stays as it is.
func (w *Work) Push(ctx context.Context, p Pushing) (Export, error) {
	branch := cmp.Or(p.Branch, "meltemi/"+w.Name)
	if !w.isolated() {
		return Export{}, fault.Usage.Errorf("%s works in place, so its changes cannot be told from yours", w.Name).
			Try("commit and push them with git")
	}
	if err := w.repo.checkBranchName(ctx, branch); err != nil {
		return Export{}, err
	}
	return locked(ctx, w, w.Idle, func(st *state) (_ Export, err error) {
		e := &exporting{Export: Export{Branch: branch}}
		if !st.Present {
			return e.Export, nil
		}
		e.offer, err = w.offer(ctx, st, p.Handover, toRemote)
		if err != nil {
			return Export{}, err
		}
		remote, err := w.repo.chooseRemote(ctx, e.offer.user.Settings, p.Remote)
		if err == nil && p.Prepare != nil {
			err = p.Prepare(remote)
		}
		if err != nil {
			return Export{}, err
		}
		e.Remote = remote.Name
		tracking := "refs/remotes/" + remote.Name + "/"
		e.earlier = st.Exported[tracking+branch]
		if e.earlier.Tip.Commit != "" && w.repo.lacksBranch(ctx, e.offer.user.Settings, remote.Name, branch) {
			e.earlier = exported{}
		}
		published := e.offer.user.TipsUnder(tracking)
		for name, object := range e.offer.now.Refs {
			if strings.HasPrefix(name, tracking) && slices.Contains(e.offer.now.fetched, object) {
				published = append(published, object)
			}
		}
		return w.export(ctx, st, p.Handover, e, published, tracking+branch, func() error { return w.push(ctx, e) })
	})
}

// chooseRemote returns the remote that is named, or else the one that `git push` would use.
func (r *Repo) chooseRemote(ctx context.Context, settings private.Settings, name string) (Remote, error) {
	var known []string
	for _, setting := range settings {
		if rest, isRemote := strings.CutPrefix(setting.Key, "remote."); isRemote && strings.HasSuffix(rest, ".url") {
			known = append(known, strings.TrimSuffix(rest, ".url"))
		}
	}
	known = slices.Compact(known)
	ref, err := r.HeadRef(ctx)
	if err != nil {
		return Remote{}, err
	}
	branch := "branch." + strings.TrimPrefix(ref, "refs/heads/")
	followed := settings.Get(branch + ".remote")
	usual := []string{settings.Get(branch + ".pushremote"), settings.Get("remote.pushdefault"), followed, "origin"}
	if len(known) == 1 {
		usual = append(usual, known[0])
	}
	if at := slices.IndexFunc(usual, func(n string) bool { return slices.Contains(known, n) }); at >= 0 {
		name = cmp.Or(name, usual[at])
	}
	switch {
	case len(known) == 0:
		return Remote{}, fault.NotFound.Errorf("%s has no remote", r.Root).
			Try("add one with `git remote add`, or make a local branch with `land --branch`")
	case name != "" && !slices.Contains(known, name):
		return Remote{}, fault.NotFound.Errorf("there is no remote %q", name).Try("%s", fault.Suggest(name, known))
	case name == "":
		return Remote{}, fault.NotFound.Errorf("the remotes of %s are %s", r.Root, prose.List(known)).
			Try("name one with --remote")
	}
	remote := Remote{Name: name, URL: settings.Get("remote." + name + ".url")}
	if followed == name {
		remote.Upstream = strings.TrimPrefix(settings.Get(branch+".merge"), "refs/heads/")
	}
	return remote, nil
}

// lacksBranch reports whether a remote says that it has no such branch, as after a pull request was merged or
// closed. One that cannot be asked is left for the push to meet.
func (r *Repo) lacksBranch(ctx context.Context, settings private.Settings, remote, branch string) bool {
	const noMatch = 2 // the status of ls-remote
	address := cmp.Or(settings.Get("remote."+remote+".pushurl"), remote)
	exit, err := r.WithEnv("GIT_TERMINAL_PROMPT=0").
		Porcelain(ctx, runner.Runner{}, "ls-remote", "--exit-code", "--", address, "refs/heads/"+branch)
	return err == nil && exit.Status == noMatch
}

// push runs in the user's checkout, so their credentials and their pre-push hook apply. It replaces only
// what this session pushed before.
func (w *Work) push(ctx context.Context, e *exporting) error {
	ref := "refs/heads/" + e.Branch
	args := []string{"push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"}
	if e.Rewritten {
		args = append(args, "--force-with-lease="+ref+":"+e.earlier.Tip.Commit)
	}
	args = append(args, "--", e.Remote, e.Tip+":"+ref)
	exit, err := w.repo.WithEnv("GIT_TERMINAL_PROMPT=0").Porcelain(ctx, runner.Runner{}, args...)
	if err != nil || exit.OK {
		return err
	}
	return fault.Git.Errorf("git push %s", exit.Failure()).
		Try("check that `git push %s` works without asking; if %s has other commits there, pass --branch",
			e.Remote, e.Branch)
}
