package private

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/runtime/git"
)

// Index returns a copy of the agent's index, and imports all that it and any Position read before can name.
func (a Agent) Index(ctx context.Context) (git.Index, error) {
	index, err := a.repository.Files().CopyIndex(a.Root)
	if err == nil && !fspath.Exists(index.File) {
		// With an empty one, its submodules and the ignored files that it tracks would look deleted.
		index, err = a.repository.LastIndex()
	}
	if err != nil {
		return index, err
	}
	return index, a.Import(ctx)
}

// LastIndex returns a copy of the index that Meltemi last gave the agent.
func (r Repository) LastIndex() (git.Index, error) {
	own, err := os.OpenRoot(r.Own)
	if err != nil {
		return git.Index{}, err
	}
	defer own.Close() //nolint:errcheck // it was only read
	return r.Files().CopyIndex(own)
}

// Import copies the agent's new objects to Meltemi's folder, checking each against its name.
func (a Agent) Import(ctx context.Context) error {
	if err := a.importShallow(); err != nil {
		return err
	}
	if err := a.importLargeFiles(); err != nil {
		return err
	}
	own := a.repository.User()
	loose, _ := fs.Glob(a.FS(), "objects/??/*")
	for _, name := range loose {
		id := path.Base(path.Dir(name)) + path.Base(name)
		if !own.Format.IsID(id) || own.HasLoose(id) {
			continue
		}
		file, _, err := fspath.OpenRegular(a.Root, name)
		if err != nil {
			continue // it has been packed meanwhile
		}
		err = own.TakeLoose(id, file)
		_ = file.Close()
		if err != nil && !errors.Is(err, git.ErrForged) { // whatever needs a forged one then fails
			return err
		}
	}
	return a.importPacks(ctx)
}

func (a Agent) importPacks(ctx context.Context) error {
	own := a.repository.User()
	packs, _ := fs.Glob(a.FS(), "objects/pack/pack-*.pack")
	for _, name := range packs {
		stem := strings.TrimSuffix(name, ".pack")
		if info, err := a.Stat(name); err != nil || !info.Mode().IsRegular() || fspath.Exists(own.Dir, stem+".idx") {
			continue
		}
		_, unpromised := a.Stat(stem + ".promisor")
		if err := own.TakePack(ctx, filepath.Join(a.Name(), name), unpromised == nil); err != nil {
			return err
		}
	}
	return nil
}

// importShallow takes over the ends of history that a shallow fetch of the agent's has made.
func (a Agent) importShallow() error {
	own := a.repository.Own
	var ends strings.Builder
	for _, id := range strings.Fields(a.read("shallow")) {
		if a.repository.Source.Format.IsID(id) {
			ends.WriteString(id + "\n")
		}
	}
	if ends.Len() == 0 {
		return nil
	}
	return fspath.Put(filepath.Join(own, "shallow"), union(readText(own, "shallow"), ends.String()))
}
