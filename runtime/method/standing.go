package method

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"meltemi/runtime"
	"meltemi/runtime/spec"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// sessionName is the name of the session that implements a change: its own, wherever that is allowed.
func sessionName(change string) string {
	odd := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.Nd, unicode.M) && r != '-' && r != '_' }
	const suffixes = 20 // of the sessions that draft it
	if len(change) <= store.MaxName-suffixes && change != "all" && change[0] != '-' &&
		!strings.ContainsFunc(change, odd) {
		return spec.Key(change)
	}
	return spec.ChangeName(change)
}

// standing is where the work on a change stands.
type standing struct {
	// tree is the change's worktree while that has unlanded work, and otherwise the project.
	tree     *Documents
	unlanded bool
	work     *worktree.Work // nil unless unlanded
	// header is of the session that holds the unlanded work, or else of the newest; nil if there is none.
	header *sessions.Header
	log    sessions.Log
	ref    string // names that session to other verbs
	// tasks are the project's, ticked too where the worktree's commits have done them; text is their file.
	tasks []spec.Task
	text  string
}

// holder returns the session that has the unlanded work, or nil if there is none.
func (s standing) holder() *sessions.Header {
	if !s.unlanded {
		return nil
	}
	return s.header
}

func (s standing) pending() []spec.Task {
	return slices.DeleteFunc(slices.Clone(s.tasks), func(task spec.Task) bool { return task.Done })
}

func (c *Change) standing(ctx context.Context) (at standing, err error) {
	p := c.project
	at.tree = p
	at.ref = sessionName(c.Name)
	logs, err := p.daemon.Store.Logs(p.Root)
	if err != nil {
		return at, err
	}
	for _, stored := range logs {
		if stored.Name != sessionName(c.Name) || at.unlanded {
			continue
		}
		header, err := stored.Log.Header()
		if err != nil {
			continue
		}
		if err := at.consider(ctx, stored, header); err != nil {
			return at, err
		}
	}
	at.text, err = p.readOwn(c.Folder + tasksFile)
	if err == nil && at.unlanded {
		at.text, err = c.withProgress(ctx, at.text, at.work)
	}
	at.tasks = spec.ParseTasks(at.text)
	return at, err
}

// consider takes a session if it is the first, or has unlanded work.
func (s *standing) consider(ctx context.Context, stored store.Stored, header *sessions.Header) error {
	newest := s.header == nil
	if newest {
		s.header = header
		s.log = stored.Log
	}
	if header.Worktree == nil {
		return nil
	}
	work, err := s.tree.daemon.Files.Of(ctx, header)
	if err != nil {
		return err
	}
	status, err := work.Status(ctx, nil)
	if err != nil || !status.Unlanded {
		return err
	}
	if !newest {
		s.ref = header.ID
	}
	s.header = header
	s.log = stored.Log
	s.work = work
	s.unlanded = true
	s.tree = s.tree.in(header.Tree)
	return nil
}

// withProgress ticks in text the tasks that a worktree's latest task commit has ticked. What is
// ticked only in its files, or in later commits, does not count: an agent may have done that.
func (c *Change) withProgress(ctx context.Context, text string, work *worktree.Work) (string, error) {
	span, err := work.Span(ctx)
	if err != nil {
		return "", err
	}
	tip := span.Base
	for _, commit := range span.Commits {
		if strings.Contains(commit.Message, "\n"+spec.TaskTrailer+c.Name+"/") {
			tip = commit.ID
		}
	}
	before, err := textAt(ctx, work, span.Base, c.Folder+tasksFile)
	after, unread := textAt(ctx, work, tip, c.Folder+tasksFile)
	return spec.MergeTicks(text, before, after), cmp.Or(err, unread)
}

// textAt returns a file's text in a tree or a commit of a session's, or "" if it has none.
func textAt(ctx context.Context, work *worktree.Work, tree, file string) (string, error) {
	data, err := work.Content(ctx, tree, file)
	if err != nil {
		return "", err
	}
	return decode([]byte(data))
}

// Carried returns the folder that lands with a session, if that is named after an open change.
func Carried(daemon *runtime.Daemon, session *sessions.Header) *worktree.Carry {
	p, err := Open(daemon, session.Project)
	if err != nil {
		return nil
	}
	names, _ := p.ChangeNames()
	i := slices.IndexFunc(names, func(name string) bool { return sessionName(name) == session.Name })
	if i < 0 {
		return nil
	}
	folder := p.changeFolder(names[i])
	return &worktree.Carry{
		Folder: folder, Ledger: folder + tasksFile, Message: "Specify " + names[i] + "\n",
		Merge: func(users, base, sessions string) string {
			text := func(data string) string {
				decoded, _ := decode([]byte(data)) // decoding replaces what it cannot read
				return decoded
			}
			merged, _ := encodeAs([]byte(users), spec.MergeTicks(text(users), text(base), text(sessions)))
			return string(merged)
		},
	}
}
