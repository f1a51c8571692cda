package policy

import (
	"path"
	"slices"
	"strings"

	"meltemi/sessions/grant"
)

// reach is what a command does outside its sandbox. The sandbox stops a command that is not recognised here when
// it connects; this only lets the person be asked once, beforehand, and about the right thing.
type reach struct {
	program string
	acts    bool   // it publishes, or changes something elsewhere
	bundle  string // the logins that it needs
	// usesRemote says that it is git, and talks to remote, or if that is empty to the usual one.
	usesRemote bool
	remote     string
}

func (r reach) needs(sandbox Sandbox) grant.Set {
	switch {
	case r.usesRemote:
		return sandbox.NeedsOfRemote(r.remote, r.acts)
	case r.bundle == "gh" && sandbox.Lacks("gh"): // which keeps its token there, where there is one
		return grant.Set{"gh", "keyring"}
	}
	return grant.Set{grant.Thing(r.bundle)}
}

// reachOf looks at a command, and at any that it may start.
func reachOf(cmd *command) (found reach) {
	if cmd.reads {
		return found
	}
	for _, words := range candidatesOf(cmd) {
		next := reachOfWords(programName(words[0]), words[1:])
		if next.acts {
			return next
		}
		if found.program == "" {
			found = next
		}
	}
	isRehearsal := slices.Contains(cmd.words, "--dry-run")
	if found.program == "" && !isRehearsal && (runsDeployment(cmd.words) || sendsData(cmd)) {
		return reach{program: programName(cmd.words[0]), acts: true}
	}
	return found
}

// candidatesOf lists the commands that one may amount to. Any program may be a wrapper that is not known.
func candidatesOf(cmd *command) [][]string {
	const furthest = 8
	program := programName(cmd.words[0])
	candidates := append([][]string{cmd.words}, cmd.disguise...)
	if slices.Contains(binRunners, program) {
		if tool := tasksOf(cmd.words); len(tool) > 0 {
			candidates = append(candidates, cmd.words[slices.Index(cmd.words, tool[0]):])
		}
	}
	for i := 1; i < min(len(cmd.words), furthest) && !slices.Contains(startsNothing, program); i++ {
		if !strings.Contains(cmd.words[i], "/") || isSystemProgram(cmd.words[i]) {
			candidates = append(candidates, cmd.words[i:])
		}
	}
	// A tool's name with nothing after it is more likely a file or a test, as in `ruff check aws`.
	return slices.DeleteFunc(candidates, func(words []string) bool {
		isLastWord := len(words) == 1 && len(cmd.words) > 1
		return isLastWord && !slices.Contains(binRunners, program) && !slices.Contains(launchers, program)
	})
}

func reachOfWords(program string, args []string) reach {
	asksForHelp := len(args) > 0 && slices.Contains([]string{"--help", "--version", "help", "version", "-V"}, args[0])
	switch {
	case asksForHelp || slices.Contains(args, "--help"):
		return reach{}
	case program == "git":
		return reachOfGit(fromSubcommand(args))
	case program == "rsync" && slices.ContainsFunc(args, isRemotePath):
		return reach{program: program, acts: true, bundle: "ssh"}
	case strings.HasPrefix(program, "$") && len(args) > 0 && slices.Contains(deployments, args[0]):
		return reach{program: program, acts: true}
	}
	program, _, _ = strings.Cut(program, "@") // a version, after npx
	for _, tool := range remoteTools {
		if slices.Contains(strings.Fields(tool.programs), program) {
			return tool.reach(program, args)
		}
	}
	return reach{}
}

func isRemotePath(arg string) bool {
	host, _, isRemote := strings.Cut(arg, ":")
	return isRemote && host != "" && !strings.ContainsAny(host, "/=")
}

func reachOfGit(args []string) reach {
	if len(args) > 1 && slices.Contains([]string{"lfs", "subtree", "svn"}, args[0]) {
		args = args[1:]
	}
	if len(args) == 0 {
		return reach{}
	}
	operands := slices.DeleteFunc(slices.Clone(args[1:]), isOption)
	found := reach{program: "git", usesRemote: true}
	if len(operands) > 0 {
		found.remote = operands[0]
	}
	if i := slices.IndexFunc(operands, isRemotePath); i >= 0 && args[0] == "clone" {
		found.remote = operands[i]
	}
	switch args[0] {
	case "push", "send-pack", "http-push", "send-email", "dcommit":
		found.acts = true
		return found
	case "fetch", "pull", "clone", "ls-remote":
		return found
	}
	return reach{}
}

func (t remoteTool) reach(program string, args []string) reach {
	leading := leadingWords(args)
	found := reach{program: program, bundle: t.bundle}
	switch {
	case hasVerb(t.local, leading, 1):
		return reach{}
	case t.acts != "":
		const furthest = 4
		operands := slices.DeleteFunc(slices.Clone(args), isOption)
		namesAct := hasVerb(t.acts, operands, furthest) && !hasVerb(t.reads, operands, 1)
		found.acts = (namesAct && !slices.Contains(args, "--dry-run")) || slices.Contains(args, "--push")
		if !found.acts && !t.alwaysNeeds {
			return reach{}
		}
	case t.bundle == "gh" && hasVerb("api", leading, 1):
		found.acts = changesThroughAPI(args)
	default:
		found.acts = !hasVerb(t.reads, leading, t.depth)
	}
	return found
}

// hasVerb reports whether one of the first few words is among verbs.
func hasVerb(verbs string, words []string, first int) bool {
	return matchesName(strings.Fields(verbs), false, false, words[:min(len(words), first)]...)
}

// leadingWords returns the subcommands that come first, passing over options before them and their values.
func leadingWords(args []string) []string {
	for len(args) > 0 && isOption(args[0]) {
		takes := 2
		if strings.Contains(args[0], "=") {
			takes = 1
		}
		args = args[min(takes, len(args)):]
	}
	if end := slices.IndexFunc(args, isOption); end >= 0 {
		return args[:end]
	}
	return args
}

// changesThroughAPI judges the arguments of `gh api`, which posts if it is given fields and no method.
func changesThroughAPI(args []string) bool {
	if slices.Contains(args, "graphql") {
		return slices.ContainsFunc(args, func(arg string) bool {
			return strings.Contains(arg, "mutation") || strings.Contains(arg, "=@") || strings.HasPrefix(arg, "--input")
		})
	}
	if method := valueOf(args, "-X", "--method"); method != "" {
		return !strings.EqualFold(method, "GET")
	}
	return valueOf(args, "-f", "-F", "--field", "--raw-field", "--input") != ""
}

// valueOf returns the value of the last of the given options.
func valueOf(args []string, options ...string) (value string) {
	for i, arg := range args {
		for _, option := range options {
			rest, isGiven := strings.CutPrefix(arg, option)
			switch {
			case isGiven && rest != "":
				value = strings.TrimPrefix(rest, "=")
			case isGiven && i+1 < len(args):
				value = args[i+1]
			}
		}
	}
	return value
}

// sendsData recognises curl and wget when they post to another machine.
func sendsData(cmd *command) bool {
	program := programName(cmd.words[0])
	isElsewhere := func(host string) bool { return !grant.IsLoopback(host) }
	if (program != "curl" && program != "wget") || !slices.ContainsFunc(cmd.hosts, isElsewhere) {
		return false
	}
	if method := valueOf(cmd.words, "-X", "--request", "--method"); method != "" {
		return method != "GET" && method != "HEAD"
	}
	if program == "wget" {
		return valueOf(cmd.words, "--post-") != ""
	}
	return valueOf(cmd.words, "-d", "-F", "-T", "--data", "--form", "--json", "--upload-file") != ""
}

// runsDeployment recognises a project's own script or task by its name, as in ./deploy.sh or `npm run release`.
func runsDeployment(words []string) bool {
	program := programName(words[0])
	named := words[:1]
	if slices.Contains(taskRunners, program) {
		named = tasksOf(words)
	}
	if program != "make" && program != "rake" { // only those take several
		named = named[:min(len(named), 1)]
	}
	return slices.ContainsFunc(named, func(word string) bool {
		name := path.Base(word)
		parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(":.-_", r) })
		has := func(wanted ...string) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(wanted, part) })
		}
		// Alone these act; in a longer name, such as release_notes, they are mostly nouns.
		stem, _, _ := strings.Cut(strings.TrimSuffix(name, path.Ext(name)), ":")
		deploys := has("deploy", "publish") || slices.Contains(deployments, stem)
		return deploys && !has("test", "spec", "check", "build")
	})
}

// tasksOf returns what a task runner is told to run, and the words after that.
func tasksOf(words []string) (tasks []string) {
	takesValue := strings.Fields("-C -f -w -F --filter --workspace --prefix --cwd --dir --directory --file workspace")
	for i := 1; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains(takesValue, word):
			i++
		case !isOption(word) && !slices.Contains([]string{"run", "run-script", "x", "exec", "dlx"}, word):
			tasks = append(tasks, word)
		}
	}
	return tasks
}
