package policy

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// wrapper is a program that runs the command in its arguments.
type wrapper struct {
	options
	name     string
	operands int // before the command
	// own says that it needs a verdict for itself, and so never inherits the command's.
	own bool
}

var wrappers = []wrapper{
	{name: "env", options: options{valued: "u", long: "unset="}},
	{
		name:     "timeout",
		operands: 1,
		options:  options{flags: "v", valued: "ks", long: "preserve-status foreground verbose kill-after= signal="},
	},
	{name: "nice", options: options{flags: "0123456789", valued: "n", long: "adjustment="}},
	{name: "time", options: options{flags: "pv", long: "portability verbose"}},
	{name: "stdbuf", options: options{valued: "ioe"}},
	{name: "nohup"}, {name: "command"}, {name: "exec"},
	{
		name:    "sudo",
		own:     true,
		options: options{flags: "AbEHnPSk", valued: "ugpCT", long: "preserve-env non-interactive user= group="},
	},
	{name: "doas", own: true, options: options{flags: "n", valued: "u"}},
	{
		name: "xargs",
		own:  true,
		options: options{
			flags:  "0rtpx",
			valued: "IdELnPs",
			long:   "null no-run-if-empty verbose max-args= max-procs= delimiter=",
		},
	},
}

var (
	shells = []string{"sh", "bash", "zsh", "dash", "ash", "ksh"}
	// interpreters take a command line in a syntax, or at a time, that is not followed.
	interpreters = []string{
		"eval", "trap", "watch", "su", "parallel", "script", "fish", "csh", "tcsh", "nu", "pwsh", "powershell", "cmd",
	}
	// stateful builtins change what later words mean, or evaluate their arguments.
	stateful = []string{
		"cd", "chdir", "pushd", "popd", "builtin", "alias", "unalias", "set", "setopt", "shopt", "hash", "enable",
		"unset", "read", "mapfile",
		"readarray", "getopts", "export", "declare", "typeset", "local", "readonly", "let", "fc",
		"compgen", "noglob", "repeat",
	}
	// launchers run a command that starts somewhere in their arguments.
	launchers = []string{
		"busybox", "toybox", "setsid", "ionice", "chrt", "taskset", "flock", "chroot", "unshare", "nsenter",
		"strace", "ltrace", "caffeinate",
		"pkexec", "runuser", "run0", "ssh-agent", "fakeroot", "xvfb-run", "arch", "npx", "bunx", "pnpx", "uvx",
		"dotenv", "cross-env", "chronic", "unbuffer", "systemd-run",
	}
	// elevators run a command as another user.
	elevators = []string{"sudo", "doas", "pkexec", "runuser", "run0"}
	// runners run one after `run`, `exec` or `-m`.
	runners = []string{
		"uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "conda", "bundle", "npm", "pnpm", "yarn", "direnv",
		"mise", "python", "python3",
	}
	// systemFolders hold programs that an agent cannot replace.
	systemFolders = []string{
		"/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin",
	}
)

// programName is the name that restrictions know a program by.
func programName(program string) string {
	name := fold(program)
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	if ending := path.Ext(name); ending == ".exe" || ending == ".cmd" || ending == ".bat" {
		return name[:len(name)-len(ending)]
	}
	return name
}

func isSystemProgram(program string) bool {
	return path.Clean(program) == program &&
		(slices.Contains(systemFolders, path.Dir(program)) || strings.HasPrefix(program, "/nix/store/"))
}

func commandAction(cmd *command, text string) Action {
	a := Action{Kind: Execute, Command: text, Program: cmd.words[0], Args: cmd.words[1:], cmd: cmd}
	if filepath.IsAbs(a.Program) {
		a.Program = filepath.Base(a.Program)
	}
	return a
}

// harmless adds a builtin that changes nothing that the policy depends on.
func (sh *script) harmless(words []string, dir string) {
	sh.commands++
	sh.add(commandAction(&command{words: words, dir: dir, reads: true}, strings.Join(words, " ")))
}

// simple adds a simple command that starts in dir, or what it wraps.
func (sh *script) simple(written []word, dir string, in setting) {
	if sh.full() {
		return
	}
	words := sh.expandGlobs(written, dir)
	name := programName(words[0].text)
	cmd := &command{words: texts(words), dir: dir, env: in.env, disguise: slices.Clip(in.wrappers)}
	cmd.elevated = slices.Contains(elevators, name)
	if name == "set" && in.depth <= maxWrappers && isErrorSetting(cmd.words[1:]) {
		sh.harmless(cmd.words, dir)
		return
	}
	a := commandAction(cmd, joinWords(written))
	a.doubt = doubtAboutWords(name, written, words)
	addWrapped, transparent := sh.findWrapped(&a, written, words, in)

	// A wrapper that only passes its command on, as `nice` does, needs no verdict of its own.
	genuine := words[0].text == name || isSystemProgram(words[0].text)
	onlyPassesOn := addWrapped != nil && transparent && genuine && a.doubt == ""
	if !onlyPassesOn {
		sh.addCommand(a, name, words)
	}
	if addWrapped != nil {
		addWrapped()
	}
}

// doubtAboutWords says why a command's words cannot be known before it runs, if they cannot.
func doubtAboutWords(name string, written, expanded []word) string {
	for _, w := range expanded {
		echoesStatus := w.dynamic && name == "echo" && onlyExpandsStatus(w.text)
		if w.dynamic && !echoesStatus {
			return w.text + " is known only when the command runs"
		}
	}
	if written[0].pattern != "" {
		return "the program is a glob"
	}
	return ""
}

// addCommand adds a command's own action, and then those of its operands.
func (sh *script) addCommand(a Action, name string, words []word) {
	sh.commands++
	at := len(sh.actions)
	sh.add(a)
	operandDoubt := sh.operands(a.cmd, name, words)
	sh.actions[at].doubt = cmp.Or(a.doubt, operandDoubt)
	sh.actions[at].Opaque = sh.actions[at].doubt != ""
	sh.changed = sh.changed || !a.cmd.reads
}

// findWrapped recognises a program that runs other commands, and returns the function that adds them,
// or nil. transparent says that the program itself does nothing else. Any doubt is recorded in a.
func (sh *script) findWrapped(a *Action, written, words []word, in setting) (add func(), transparent bool) {
	cmd := a.cmd
	name := programName(words[0].text)
	inner := in
	inner.depth++
	inner.wrappers = append(slices.Clip(in.wrappers), cmd.words)

	switch w := slices.IndexFunc(wrappers, func(w wrapper) bool { return w.name == name }); {
	case in.depth > maxWrappers:
		a.doubt = "it is wrapped too deeply"
	case name == "command" && len(words) > 1 && strings.EqualFold(words[1].text, "-v"):
	case w >= 0:
		return sh.unwrap(a, &wrappers[w], written, inner), !wrappers[w].own
	case slices.Contains(shells, name):
		// The agent's own login shell is not what a rule against `bash` means.
		isLoginShell := len(words) == 3 && words[1].text == "-lc" && words[0].text != name
		if in.depth == 0 && isLoginShell {
			inner.wrappers = nil
		}
		return sh.unwrapShell(a, words, inner), true
	case slices.Contains(interpreters, name):
		a.doubt = name + " runs text as a command"
		cmd.launches(1)
		add = func() { sh.arguments(cmd, inner) }
	case slices.Contains(stateful, name), evaluatesSubscript(name, cmd.words[1:]):
		a.doubt = "it changes the shell for later commands"
		cmd.launches(1)
	case name == "find":
		add = func() { sh.findCommands(words, cmd.dir, inner) }
	case slices.Contains(launchers, name):
		add = sh.findLaunched(a, name, words, inner)
	case name == "git":
		if line, runs := gitRuns(cmd.words[1:]); runs {
			a.doubt = "it has git run another command"
			add = func() { sh.suspect(line, cmd.dir, inner) }
		}
	case sourcesStream(name, words):
		a.doubt = "the shell runs whatever it is sent"
	case runsTool(name, words):
		cmd.launches(2)
	case strings.HasPrefix(name, "git-"):
		cmd.disguise = append(cmd.disguise, slices.Concat([]string{"git", name[len("git-"):]}, cmd.words[1:]))
	}
	return add, false
}

func sourcesStream(name string, words []word) bool {
	return (name == "source" || name == ".") && len(words) > 1 && isStream(words[1].text)
}

// runsTool recognises `npm exec TOOL`, `python -m TOOL` and their kin.
func runsTool(name string, words []word) bool {
	return slices.Contains(runners, name) && len(words) > 2 &&
		slices.Contains([]string{"run", "exec", "dlx", "x", "-m"}, words[1].text)
}

// findLaunched is findWrapped for a program that starts a command somewhere among its arguments.
func (sh *script) findLaunched(a *Action, name string, words []word, inner setting) (add func()) {
	cmd := a.cmd
	cmd.launches(1)
	if slices.Index(cmd.words, "-c") > 0 {
		a.doubt = name + " runs text as a command"
		return func() { sh.arguments(cmd, inner) }
	}
	i := slices.IndexFunc(cmd.words, func(text string) bool { return slices.Contains(Changers, programName(text)) })
	if i > 0 && words[i].text != "install" {
		return func() { sh.simple(words[i:], cmd.dir, inner) }
	}
	return nil
}

// launches lets restrictions see a command that starts at any word from the given one on.
func (c *command) launches(from int) {
	const furthest = 16
	for i := from; i < min(len(c.words), furthest); i++ {
		c.disguise = append(c.disguise, c.words[i:])
	}
}

// unwrap returns what adds the command behind a wrapper, or nil if there is none or it cannot be found.
func (sh *script) unwrap(a *Action, w *wrapper, words []word, inner setting) func() {
	rest, known := w.leading(words[1:])
	if !known || len(rest) < w.operands {
		a.doubt = w.name + " has an option that is not understood"
		a.cmd.launches(1)
		return func() { sh.arguments(a.cmd, inner) }
	}
	rest = rest[w.operands:]
	for (w.name == "env" || w.name == "sudo") && len(rest) > 0 && strings.Contains(rest[0].text, "=") {
		inner.env = withVariable(inner.env, rest[0].text)
		rest = rest[1:]
	}
	if slices.ContainsFunc(words[:len(words)-len(rest)], func(w word) bool { return w.pattern != "" }) {
		a.doubt = "a glob comes before the command"
	}
	if len(rest) == 0 {
		return nil
	}
	if w.name == "xargs" {
		rest = append(slices.Clip(rest), word{text: "INPUT", dynamic: true})
	}
	return func() { sh.simple(rest, a.cmd.dir, inner) }
}

// unwrapShell returns what adds the commands that a shell is given, or nil if it runs a file.
func (sh *script) unwrapShell(a *Action, words []word, inner setting) func() {
	rest := words[1:]
	inline := false
	for len(rest) > 0 && len(rest[0].text) > 1 && strings.IndexAny(rest[0].text, "-+") == 0 {
		switch option := rest[0].text; {
		case option == "--login" || option == "--noprofile" || option == "--norc" || option == "--":
		case option == "--version":
			return nil
		case option[0] == '-' && strings.Trim(option[1:], "lceux") == "":
			inline = inline || strings.Contains(option, "c")
		case option[0] == '-' && strings.Trim(option[1:], "leux") == "o" && len(rest) > 1 && rest[1].text == "pipefail":
			rest = rest[1:]
		default:
			a.doubt = "the shell has an option that is not understood"
			return func() { sh.arguments(a.cmd, inner) }
		}
		rest = rest[1:]
	}
	at := folders{a.cmd.dir}
	switch {
	case inline && len(rest) > 0 && !rest[0].dynamic:
		if rest[0].pattern != "" || len(rest) > 1 {
			a.doubt = "the shell's command takes arguments"
		}
		return func() { sh.line(rest[0].text, at, inner) }
	case !inline && len(rest) > 0 && rest[0].text != "-" && !isStream(rest[0].text):
		return nil
	}
	a.doubt = "the shell runs whatever it is sent"
	return func() {
		if document := inner.input; document != nil && document.Hdoc != nil {
			sh.line(document.Hdoc.Lit(), at, inner)
		} else if document != nil {
			sh.line(readWord("", sh.Home, document.Word).text, at, inner)
		}
	}
}

// arguments reads the arguments of an opaque command as command lines, in case a rule denies one.
func (sh *script) arguments(cmd *command, inner setting) {
	for _, arg := range cmd.words[1:] {
		if strings.ContainsAny(arg, " ;\n") && !sh.full() {
			sh.suspect(arg, cmd.dir, inner)
		}
	}
}

// suspect adds the actions of a line that may run, which can only count against the request.
func (sh *script) suspect(line, dir string, inner setting) {
	first := len(sh.actions)
	sh.line(line, folders{dir}, inner)
	sh.demote(first)
}

// findCommands adds what find runs for each file.
func (sh *script) findCommands(words []word, dir string, inner setting) {
	for i := 0; i < len(words); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, words[i].text) {
			continue
		}
		var run []word
		for i++; i < len(words) && words[i].text != ";" && words[i].text != "+"; i++ {
			run = append(run, words[i])
		}
		sh.simple(append(run, word{text: "FILE", dynamic: true}), dir, inner)
	}
}

// isErrorSetting recognises `set -euo pipefail` and its parts.
func isErrorSetting(args []string) bool {
	for i := 0; i < len(args); i++ {
		flags := args[i]
		if strings.HasSuffix(flags, "o") && i+1 < len(args) && args[i+1] == "pipefail" {
			flags = flags[:len(flags)-1]
			i++
		}
		if strings.IndexAny(flags, "-+") != 0 || strings.Trim(flags[1:], "eux") != "" {
			return false
		}
	}
	return len(args) > 0
}

// evaluatesSubscript recognises the builtins that take a variable's name, in which a[$(cmd)] runs cmd.
func evaluatesSubscript(name string, args []string) bool {
	if !slices.Contains([]string{"printf", "test", "[", "wait", "print"}, name) {
		return false
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		namesVariable := strings.HasPrefix(arg, "-v") || arg == "-R" || (name == "wait" && strings.HasPrefix(arg, "-"))
		hasSubscript := name != "printf" && strings.Contains(arg, "[")
		return namesVariable || hasSubscript
	})
}
