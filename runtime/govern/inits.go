package govern

import (
	"context"
	"slices"
	"sync"

	"meltemi/runtime/project"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// Init is the loaded init.lua files of one project.
type Init interface {
	// Judge asks the files' permission hooks, and returns their combined opinion.
	Judge(ctx context.Context, subject policy.Subject, action policy.Action) policy.Opinion
	// Watch delivers the events of a session that is starting to their handlers.
	Watch(s *sessions.Session)
	// Adopt is Watch for a session that is under way: the handlers hear what it logs from cursor on.
	Adopt(s *sessions.Session, cursor int64)
	// Abandon ends Watch or Adopt, once the handlers have heard what was logged before cursor.
	Abandon(s *sessions.Session, cursor int64)
	// Settle waits until the watched sessions are idle and the handlers have heard every turn, including the
	// turns that the handlers start.
	Settle(ctx context.Context)
	// AwaitHandlers waits, within reason, for the handlers of the sessions that have ended.
	AwaitHandlers(ctx context.Context)
	// Test runs the policy tests that they define.
	Test(ctx context.Context) []Case
	// Close lets running handlers and verbs finish, and frees the Lua.
	Close()
}

// LoadInit runs Lua files for the project at root.
type LoadInit func(root string, files []project.LuaFile) (Init, error)

// inits is the Lua that this process has loaded. Each is kept while its files stay the same, and
// after that until its last user lets go.
type inits struct {
	load    LoadInit
	loading sync.Mutex // held while files run, so that none runs twice
	closing sync.WaitGroup

	mu     sync.Mutex // guards loaded, and their holders and retired
	loaded []*heldInit
}

type heldInit struct {
	Init
	from    *inits
	root    string
	files   []project.LuaFile
	holders int
	retired bool
}

// hold returns the Lua in force in a project, or nil if there is none. It must be released.
func (all *inits) hold(p *project.Project) (*heldInit, error) {
	files, err := p.InitFiles()
	if err != nil || len(files) == 0 {
		return nil, err
	}
	all.loading.Lock()
	defer all.loading.Unlock()
	if current := all.holdCurrent(p.Root, files); current != nil {
		return current, nil
	}
	init, err := all.load(p.Root, files)
	if err != nil {
		return nil, err
	}
	held := &heldInit{Init: init, from: all, root: p.Root, files: files, holders: 1}
	all.change(func() {
		for _, older := range all.loaded {
			// Only the same set of files is replaced. Sessions with --no-project load fewer, and keep them.
			replaced := older.root == p.Root && len(older.files) == len(files)
			older.retired = older.retired || replaced
		}
		all.loaded = append(all.loaded, held)
	})
	return held, nil
}

func (all *inits) holdCurrent(root string, files []project.LuaFile) *heldInit {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, held := range all.loaded {
		if !held.retired && held.root == root && slices.EqualFunc(held.files, files, project.LuaFile.Equal) {
			held.holders++
			return held
		}
	}
	return nil
}

// release undoes one hold. It does nothing on nil.
func (held *heldInit) release() {
	if held != nil {
		held.from.change(func() { held.holders-- })
	}
}

func (all *inits) retireAll() {
	all.change(func() {
		for _, held := range all.loaded {
			held.retired = true
		}
	})
}

// change edits the list, and then closes what nobody can use any more.
func (all *inits) change(edit func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	edit()
	all.loaded = slices.DeleteFunc(all.loaded, func(held *heldInit) bool {
		unused := held.retired && held.holders == 0
		if unused {
			all.closing.Go(held.Close)
		}
		return unused
	})
}

// Init returns the Lua in force for dir, or nil if there is none. Do not keep the result: it is freed once its
// files change.
func (g *Governor) Init(dir string) (Init, error) {
	p, err := g.projects.LoadLua(dir)
	if err != nil {
		return nil, err
	}
	held, err := g.inits.hold(p)
	if held == nil {
		return nil, err
	}
	defer held.release()
	return held.Init, nil
}

// Inits returns all the Lua that is loaded.
func (g *Governor) Inits() (loaded []Init) {
	g.inits.mu.Lock()
	defer g.inits.mu.Unlock()
	for _, held := range g.inits.loaded {
		loaded = append(loaded, held.Init)
	}
	return loaded
}

// Close frees all Lua, once its handlers have finished. Every session must have ended.
func (g *Governor) Close() {
	g.inits.mu.Lock()
	loaded := g.inits.loaded
	g.inits.loaded = nil
	g.inits.mu.Unlock()
	for _, held := range loaded {
		held.Close()
	}
	g.inits.closing.Wait()
}
