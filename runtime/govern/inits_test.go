package govern

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"meltemi/fleet"
	"meltemi/internal/fspath"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/sessions"
	"meltemi/test/pipeagent"
)

// fakeInit counts how often it is closed.
type fakeInit struct {
	Init
	closed atomic.Int32
}

func (*fakeInit) Watch(*sessions.Session)          {}
func (*fakeInit) Adopt(*sessions.Session, int64)   {}
func (*fakeInit) Abandon(*sessions.Session, int64) {}
func (f *fakeInit) Close()                         { f.closed.Add(1) }

// luaFixture is a governor whose init.lua is only pretended to run. The text "broken" fails to load.
type luaFixture struct {
	*Governor
	t      *testing.T
	dir    string
	loaded []*fakeInit
}

func newLuaFixture(t *testing.T) *luaFixture {
	paths := store.Paths{Config: fspath.Canonical(t.TempDir()), Data: fspath.Canonical(t.TempDir())}
	f := &luaFixture{t: t, dir: fspath.Canonical(t.TempDir())}
	load := func(_ string, files []project.LuaFile) (Init, error) {
		if files[0].Text == "broken" {
			return nil, errors.New("it is broken")
		}
		f.loaded = append(f.loaded, &fakeInit{})
		return f.loaded[len(f.loaded)-1], nil
	}
	f.Governor = New(&store.Store{Paths: paths}, project.Loader{Paths: paths}, load)
	f.writeInit("first")
	return f
}

func (f *luaFixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *luaFixture) writeInit(text string) {
	f.check(os.WriteFile(filepath.Join(f.store.Config, "init.lua"), []byte(text), 0o600))
}

// begin governs a session whose agent is never asked for anything.
func (f *luaFixture) begin() *Governed {
	p, err := f.projects.Load(f.dir)
	f.check(err)
	header := sessions.Header{Name: "s", Project: f.dir, Tree: f.dir, Dir: f.dir}
	governed, err := f.Prepare(Run{Project: p, Header: &header, Entry: &fleet.Entry{}})
	f.check(err)
	s, err := sessions.New(sessions.Config{
		Header:        header,
		Log:           sessions.Log(filepath.Join(f.t.TempDir(), "s.jsonl")),
		Start:         pipeagent.New().Start,
		Workspace:     sessions.Untracked{},
		HandshakeWait: time.Hour,
	})
	f.check(err)
	governed.Begin(s)
	s.Start()
	f.t.Cleanup(s.Close)
	return governed
}

// expectClosed takes how often each Lua that was loaded must have been closed, oldest first.
func (f *luaFixture) expectClosed(want ...int32) {
	f.t.Helper()
	f.inits.closing.Wait()
	var got []int32
	for _, loaded := range f.loaded {
		got = append(got, loaded.closed.Load())
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("closed %v times, want %v", got, want)
	}
}

func TestReloadClosesTheLuaThatItReplaces(t *testing.T) {
	f := newLuaFixture(t)
	f.begin()
	f.begin()
	f.expectClosed(0)
	for range 3 {
		_, err := f.Reload()
		f.check(err)
	}
	f.expectClosed(1, 1, 1, 0)
	f.Close()
	f.expectClosed(1, 1, 1, 1)
}

func TestReplacedLuaStaysOpenUntilItsLastSessionEnds(t *testing.T) {
	f := newLuaFixture(t)
	first := f.begin()
	second := f.begin()
	f.writeInit("edited")
	f.begin()
	first.End()
	f.expectClosed(0, 0)
	second.End()
	f.expectClosed(1, 0)
}

func TestAFailedReloadClosesNoLuaThatIsInUse(t *testing.T) {
	f := newLuaFixture(t)
	f.begin()
	f.writeInit("broken")
	if _, err := f.Reload(); err == nil {
		t.Fatal("a broken init.lua was loaded")
	}
	f.expectClosed(0)
	f.writeInit("mended")
	_, err := f.Reload()
	f.check(err)
	f.expectClosed(1, 0)
}
