package method

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"meltemi/runtime/worktree"
)

// files lists a checkout's files, but for those that git ignores or, outside git, those of other people.
func (p *Documents) files(ctx context.Context) ([]string, error) {
	if worktree.IsRepo(p.Root) {
		return worktree.Files(ctx, p.Root)
	}
	return p.walk(ctx, ".")
}

func (p *Documents) walk(ctx context.Context, folder string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(p.Root), folder, func(file string, entry fs.DirEntry, unreadable error) error {
		switch {
		case unreadable != nil:
		case !entry.IsDir():
			files = append(files, file)
		case file != folder && (slices.Contains(foreignFolders, entry.Name()) || p.abs(file) == p.daemon.Store.Data):
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return files, err
}

// stamp is what shows that a file has been written.
type stamp struct {
	size, modified int64
	mode           fs.FileMode
}

// stamps describes the project's files, and the method's even where git ignores them. It leaves out
// a file that this process's own output is going to.
func (p *Documents) stamps(ctx context.Context) (map[string]stamp, error) {
	files, err := p.files(ctx)
	for _, folder := range []string{ownFolder, p.changeFolder("")} {
		own, _ := p.walk(ctx, folder)
		files = append(files, own...)
	}
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	all := make(map[string]stamp, len(files))
	for _, file := range files {
		info, err := os.Lstat(filepath.Join(p.Root, file))
		if err == nil && !info.IsDir() && !os.SameFile(info, stdout) && !os.SameFile(info, stderr) {
			all[file] = stamp{info.Size(), info.ModTime().UnixNano(), info.Mode()}
		}
	}
	return all, err
}

// changedSince lists the files that were made, written or deleted after before was taken.
func (p *Documents) changedSince(before map[string]stamp) (changed []string) {
	now, err := p.stamps(context.Background()) // a cancelled draft is reported too
	if err != nil || before == nil {
		return nil
	}
	for file, stamp := range now {
		if before[file] != stamp {
			changed = append(changed, file)
		}
	}
	for file := range before {
		if _, remains := now[file]; !remains {
			changed = append(changed, file)
		}
	}
	slices.Sort(changed)
	return changed
}

// committed returns a file's text in the project's latest commit, or "" if that has none.
func (p *Documents) committed(ctx context.Context, file string) (string, error) {
	repo, err := p.daemon.Files.Repo(ctx, p.Root)
	if err != nil {
		return "", err
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	data, err := repo.ContentAt(ctx, head.Tree, file)
	if err != nil {
		return "", err
	}
	return decode([]byte(data))
}
