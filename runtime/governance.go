package runtime

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"meltemi/fleet"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// LuaFile is an init.lua to run.
type LuaFile struct {
	Path string
	Text string
	// Modules holds the only project code that the file may load, by absolute path, as it was when
	// it was trusted. It is nil for the user's own file, which may load anything.
	Modules map[string]string
}

func (f LuaFile) equal(g LuaFile) bool {
	return f.Path == g.Path && f.Text == g.Text && maps.Equal(f.Modules, g.Modules)
}

// Init is the loaded init.lua files of one project.
type Init interface {
	// Hook is their permission hooks as one, or nil if they set none.
	Hook() policy.Hook
	// Watch delivers a session's events to their handlers, if they set any.
	Watch(s *sessions.Session)
	// Adopt is Watch for a session that is under way: they hear what it logs from offset on.
	Adopt(s *sessions.Session, offset int64)
	// Abandon ends Watch or Adopt, once they have heard what was logged before offset.
	Abandon(s *sessions.Session, offset int64)
	// Test runs the policy tests that they define.
	Test(ctx context.Context) []PolicyCase
	Close()
}

// governance is the Lua that the daemon has loaded, and the policies of its sessions.
type governance struct {
	loading sync.Mutex // guards inits
	inits   []loadedInit

	mu sync.Mutex
	// governed is by session id. The session holds the only strong reference.
	governed map[string]weak.Pointer[governed]
}

type loadedInit struct {
	Init
	root  string
	files []LuaFile
	stale bool // only sessions that started earlier use it
}

// governed is one session's policy, and what of it does not come from files.
type governed struct {
	policy    atomic.Pointer[policy.Policy]
	noProject bool
	hooks     []policy.Hook  // its caller's
	granted   []*policy.Rule // by `allow --session`; the governance's lock guards it
	init      Init           // whose handlers hear of it, or nil; likewise guarded
}

// ruleSet is what a project's files, and the user's, say.
type ruleSet struct {
	rules []*policy.Rule
	init  Init
}

func (g *governed) apply(subject policy.Subject, set ruleSet) {
	p := &policy.Policy{Subject: subject, Rules: slices.Concat(set.rules, g.granted), Hooks: g.hooks}
	if set.init != nil {
		if hook := set.init.Hook(); hook != nil {
			p.Hooks = append([]policy.Hook{hook}, g.hooks...)
		}
	}
	g.policy.Store(p)
}

// handOver moves a session's events to the handlers of next. None is lost, and none is heard twice.
func (g *governed) handOver(s *sessions.Session, next Init) {
	offset := s.Logged()
	if g.init != nil {
		g.init.Abandon(s, offset)
	}
	if next != nil {
		next.Adopt(s, offset)
	}
	g.init = next
}

// Init returns the Lua in force for dir, or nil if there is none.
func (d *Daemon) Init(dir string) (Init, error) {
	project := &Project{Root: d.Root(dir)}
	if err := d.checkTrust(project); err != nil {
		return nil, err
	}
	return d.initOf(project)
}

// luaFile returns one of the project's Lua files, which may load only the others.
func (p *Project) luaFile(name string) LuaFile {
	file := LuaFile{Path: p.ownPath(name), Text: p.files[name], Modules: map[string]string{}}
	for module, text := range p.files {
		if filepath.Ext(module) == ".lua" {
			file.Modules[p.ownPath(module)] = text
		}
	}
	return file
}

// initOf runs a project's init.lua files, unless it has run them as they now are.
func (d *Daemon) initOf(project *Project) (Init, error) {
	own := LuaFile{Path: filepath.Join(d.Paths.Config, initFile)}
	var err error
	own.Text, err = readOptional(own.Path)
	if err != nil {
		return nil, err
	}
	files := []LuaFile{own}
	if project.inForce {
		files = append(files, project.luaFile(initFile))
	}
	files = slices.DeleteFunc(files, func(f LuaFile) bool { return f.Text == "" })
	if len(files) == 0 {
		return nil, nil
	}
	g := &d.governance
	g.loading.Lock()
	defer g.loading.Unlock()
	for _, loaded := range g.inits {
		if !loaded.stale && loaded.root == project.Root && slices.EqualFunc(loaded.files, files, LuaFile.equal) {
			return loaded.Init, nil
		}
	}
	init, err := d.LoadInit(project.Root, files)
	if err != nil {
		return nil, err
	}
	g.inits = append(g.inits, loadedInit{Init: init, root: project.Root, files: files})
	return init, nil
}

// rulesOf reads the user's rules and the project's, with parse. Those of the project's that wait for
// trust come back apart.
func (d *Daemon) rulesOf(
	project *Project, parse func(path, text string) ([]*policy.Rule, error),
) (rules, unused []*policy.Rule, err error) {
	path := filepath.Join(d.Paths.Config, permissionsFile)
	text, err := readOptional(path)
	if err != nil {
		return nil, nil, err
	}
	rules, err = parse(path, text)
	if err != nil {
		return nil, nil, err
	}
	projects, err := parse(project.ownPath(permissionsFile), project.files[permissionsFile])
	for _, rule := range projects {
		if project.inForce || rule.Effect != policy.Allow {
			rules = append(rules, rule)
		} else {
			unused = append(unused, rule)
		}
	}
	return rules, unused, err
}

func (d *Daemon) ruleSetOf(project *Project) (set ruleSet, err error) {
	set.rules, _, err = d.rulesOf(project, policy.Parse)
	if err == nil {
		set.init, err = d.initOf(project)
	}
	return set, err
}

// subject describes a session to the policy.
func (d *Daemon) subject(header *sessions.Header, entry *fleet.Entry) policy.Subject {
	s := policy.Subject{
		Session:        header.Name,
		Agent:          header.Entry,
		Alias:          entry.Alias,
		Account:        header.Account,
		Dir:            header.Dir,
		Tree:           header.Tree,
		Project:        header.Project,
		Autonomy:       cmp.Or(header.Settings.Autonomy, policy.Safe),
		TitleIsCommand: entry.Quirks.TitleIsCommand,
		Guarded:        []string{d.Paths.Config, d.Paths.Data},
		Secret:         []string{d.Paths.InData("accounts")},
	}
	s.Home, _ = os.UserHomeDir()
	if s.Home != "" {
		s.Home = Canonical(s.Home)
	}
	// The user's files may be links into a repository of dotfiles, where an agent works.
	for _, name := range []string{configFile, permissionsFile, initFile} {
		target, err := filepath.EvalSymlinks(filepath.Join(d.Paths.Config, name))
		if err == nil && filepath.Dir(target) != d.Paths.Config {
			s.Guarded = append(s.Guarded, target)
		}
	}
	return s
}

// govern returns the policy of a session that is about to start, and the Lua that watches it, or
// refuses the session. It runs before anything is created.
func (d *Daemon) govern(
	c *Caller, project *Project, header *sessions.Header, agent fleet.Agent,
) (func() *policy.Policy, Init, error) {
	hooks := c.Hooks
	if owners := c.Within(); len(owners) > 0 {
		if err := d.checkReach(owners, header); err != nil {
			return nil, nil, err
		}
		hooks = onlyRestricting(hooks)
	}
	set, err := d.ruleSetOf(project)
	if err != nil {
		return nil, nil, err
	}
	session := &governed{noProject: header.Settings.NoProject, hooks: hooks, init: set.init}
	session.apply(d.subject(header, &agent.Entry), set)
	g := &d.governance
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.governed == nil {
		g.governed = map[string]weak.Pointer[governed]{}
	}
	maps.DeleteFunc(g.governed, func(_ string, p weak.Pointer[governed]) bool { return p.Value() == nil })
	g.governed[header.ID] = weak.Make(session)
	return session.policy.Load, set.init, nil
}

// governedHere returns the policies of this process's live sessions, by id.
func (d *Daemon) governedHere() map[string]*governed {
	live := d.Sessions()
	all := map[string]*governed{}
	d.governance.mu.Lock()
	defer d.governance.mu.Unlock()
	for _, s := range live {
		if session := d.governance.governed[s.Header().ID].Value(); session != nil {
			all[s.Header().ID] = session
		}
	}
	return all
}

// Reload reads the rules and runs init.lua afresh, and applies them to this process's live sessions,
// whose names it returns. If anything fails to load, every session keeps the policy that it has.
func (d *Daemon) Reload() (reloaded []string, err error) {
	g := &d.governance
	g.loading.Lock()
	for i := range g.inits {
		g.inits[i].stale = true // a module that the user's file requires may have changed
	}
	g.loading.Unlock()
	live := d.Sessions()
	here := d.governedHere()
	sets := map[*governed]ruleSet{}
	for _, session := range here {
		project, err := d.projectForSession(session.policy.Load().Subject.Project, session.noProject)
		if err == nil {
			sets[session], err = d.ruleSetOf(project)
		}
		if err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range live {
		if session := here[s.Header().ID]; session != nil {
			session.apply(session.policy.Load().Subject, sets[session])
			session.handOver(s, sets[session].init)
			reloaded = append(reloaded, s.Header().Name)
		}
	}
	slices.Sort(reloaded)
	return reloaded, nil
}

func (g *governance) close() {
	g.loading.Lock()
	inits := g.inits
	g.inits = nil
	g.loading.Unlock()
	for _, loaded := range inits {
		loaded.Close()
	}
}

// CheckPolicy loads the configuration, the rules and the Lua that are in force for dir, and returns the first error.
func (d *Daemon) CheckPolicy(dir string) error {
	project, err := d.Project(dir)
	if err == nil {
		_, err = d.ruleSetOf(project)
	}
	return err
}

// DeniedEdits returns those of paths, relative to the session's tree, that a rule forbids it to edit.
func (d *Daemon) DeniedEdits(header *sessions.Header, paths []string) (denied []policy.Action, err error) {
	project, err := d.project(header.Project, header.Settings.NoProject)
	if err != nil {
		return nil, err
	}
	rules, _, err := d.rulesOf(project, policy.Parse)
	if err != nil {
		return nil, err
	}
	p := &policy.Policy{Subject: d.pastSubject(project, header), Rules: rules}
	p.Subject.Autonomy = policy.Safe
	for _, path := range paths {
		ruling := p.ReviewByRules(policy.Imagine(policy.Edit, filepath.Join(header.Tree, path)))
		if ruling.Verdict == policy.Deny {
			denied = append(denied, policy.Action{Kind: policy.Edit, Path: path, Opinion: ruling.Opinion})
		}
	}
	return denied, nil
}

// pastSubject is subject for a session whose agent may no longer be installed.
func (d *Daemon) pastSubject(project *Project, header *sessions.Header) policy.Subject {
	agent, _ := project.Fleet.Lookup(header.Entry)
	return d.subject(header, &agent.Entry)
}
