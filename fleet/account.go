package fleet

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/scope"
	"meltemi/internal/shellword"
)

// environment is what an agent's programs run in.
type environment struct {
	vars    environ
	secrets []string
	// pinned says that the profile has a login folder of its own, and sets no key to use instead.
	pinned bool
	// withheld names the inherited keys that would have replaced that login.
	withheld []string
}

func (a Agent) environment() (environment, error) {
	env := environment{vars: inherited()}
	var x expander
	own := x.expandAll(a.Entry.env)
	maps.Copy(own, x.expandAll(a.env))
	if err := x.err(a.Name); err != nil {
		return env, err
	}
	env.secrets = append(env.vars.secrets(), x.secrets...)
	context := a.Entry.Context
	_, env.pinned = a.env[context.Variable]
	if env.pinned {
		// No shell expands a ~ here, and a relative folder would be another in every worktree.
		own[context.Variable] = fspath.UnderHome(a.host().home, own[context.Variable])
		if !filepath.IsAbs(own[context.Variable]) {
			return env, fault.Config.Errorf("%s sets %s to a path that is not absolute", a.Name, context.Variable).
				Try("start it with ${HOME}/")
		}
		for _, key := range context.Keys {
			if own[key] != "" {
				env.pinned = false
			} else if env.vars.get(key) != "" {
				env.vars.unset(key)
				env.withheld = append(env.withheld, key)
			}
		}
	}
	env.vars.setAll(a.Entry.Gate.Env)
	env.vars.setAll(own)
	return env, nil
}

// ContextDir is the value that the agent's context variable has, or stands for when it is unset.
// It is empty when that is not known.
func (a Agent) ContextDir() string {
	context := a.Entry.Context
	var x expander
	dir := x.expand("", cmp.Or(a.env[context.Variable], a.Entry.env[context.Variable]))
	if x.unset != "" {
		return ""
	}
	return atHome(cmp.Or(dir, os.Getenv(context.Variable), context.Default))
}

func atHome(path string) string {
	home, _ := os.UserHomeDir()
	return fspath.UnderHome(home, path)
}

// Expand resolves a path of the catalog that starts with ~ or {context}. It is empty when that folder is not known.
func (a Agent) Expand(path string) string {
	rest, inContext := strings.CutPrefix(path, "{context}")
	if !inContext {
		return atHome(path)
	}
	if dir := a.ContextDir(); dir != "" {
		return filepath.Join(dir, rest)
	}
	return ""
}

// LoginCommand is the command line that signs this account in, or empty if there is none.
func (a Agent) LoginCommand() string {
	variable := a.Entry.Context.Variable
	if _, pinned := a.env[variable]; !pinned || a.Entry.Login == "" {
		return a.Entry.Login
	}
	if dir := a.ContextDir(); filepath.IsAbs(dir) {
		return loginCommandOn(runtime.GOOS, variable, dir, a.Entry.Login)
	}
	return "" // without its folder, the command would sign in another account
}

func loginCommandOn(goos, variable, dir, login string) string {
	if goos == "windows" {
		return "$env:" + variable + "='" + strings.ReplaceAll(dir, "'", "''") + "'; " + login
	}
	return variable + "=" + shellword.Quote(dir) + " " + login
}

// Environ is the environment of the agent's account: this process's, with the profile's laid over it
// and without the keys that would replace its login.
func (a Agent) Environ() ([]string, error) {
	env, err := a.environment()
	return env.vars.list(), err
}

// CLI returns the command that runs the agent's own program with args, in its account and with an
// untrusted project's settings switched off. The caller sets Dir.
func (a Agent) CLI(args ...string) (scope.Command, error) {
	found := a.Detect()
	own := found.Layers[0]
	if found.State == NotEnabled || own.Path == "" || own.Script {
		return scope.Command{}, found.obstacle(a.Entry)
	}
	env, err := a.environment()
	if err != nil {
		return scope.Command{}, err
	}
	a.switchOff(env.vars)
	argv := []string{own.Path}
	switch {
	case a.Entry.download != nil:
		argv = append(argv, a.Entry.Command[1:a.Entry.download.words]...)
	case a.Entry.ID == Demo && own.Found == builtIn:
		argv = append(argv, "adapter", a.Entry.Builtin)
	}
	command, err := scope.Program(append(argv, args...))
	command.Env = env.vars.list()
	return command, err
}
