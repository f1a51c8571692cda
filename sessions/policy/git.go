package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// gitValued lists the options before git's subcommand that take the next word.
	gitValued = []string{
		"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix",
		"--attr-source", "--shallow-file",
	}
	gitReads = []string{"status", "diff", "log", "show"}
	// gitCosmetic lists the beginnings of the settings that only change how git prints.
	gitCosmetic = []string{"color.ui=", "color.diff=", "color.status=", "core.quotepath="}
)

// git adds the files that a git command names. It reports whether that only reads, or why it is opaque.
func (sp *splitter) git(cmd *command, words []word) (reads bool, doubt string) {
	dir := cmd.dir
	rest := words[1:]
	reads = true
	for ; len(rest) > 0 && isOption(rest[0].text); rest = rest[1:] {
		given := rest[:1]
		name, value, _ := strings.Cut(rest[0].text, "=")
		if slices.Contains(gitValued, rest[0].text) && len(rest) > 1 {
			given = rest[:2]
			value = rest[1].text
			rest = rest[1:]
		}
		switch {
		case name == "--no-pager", name == "-P", name == "--no-optional-locks", name == "-c" && isCosmetic(value):
		case name == "-C":
			dir = absolute(dir, value)
			sp.file(cmd, Read, operand, dir, false)
		default:
			reads = false
			sp.mentions(cmd, cmd.dir, given)
			if strings.HasPrefix(fold(value), "alias.") || strings.HasPrefix(fold(value), "include") {
				doubt = "it defines what the subcommand means"
			}
		}
	}
	if len(rest) == 0 {
		return false, doubt
	}
	subcommand := rest[0].text
	args := texts(rest[1:])
	if subcommand == "config" && changesConfig(args) {
		sp.file(cmd, Edit, operand, filepath.Join(sp.Tree, ".git", "config"), true)
	}
	cmd.keeps = reads && slices.Contains([]string{"add", "commit", "blame", "ls-files", "check-ignore"}, subcommand)
	sp.gitArguments(cmd, dir, subcommand, rest[1:])
	return reads && slices.Contains(gitReads, subcommand) && !slices.ContainsFunc(args, gitDoesMore) &&
		sp.inOwnRepository(dir), doubt
}

func isCosmetic(setting string) bool {
	return setting == "core.pager=cat" || slices.ContainsFunc(gitCosmetic, func(key string) bool {
		return strings.HasPrefix(fold(setting), key)
	})
}

// gitArguments adds what a subcommand's arguments name, leaving out messages and search terms.
func (sp *splitter) gitArguments(cmd *command, dir, subcommand string, args []word) {
	var textual []string
	switch subcommand {
	case "commit":
		textual = []string{"-m", "-am", "-qm", "-qam", "-sm", "--message"}
	case "log", "show", "diff":
		textual = []string{"-S", "-G", "--grep", "--author", "--committer"}
	}
	for ; len(args) > 0 && args[0].text != "--"; args = args[1:] {
		name, value, attached := strings.Cut(args[0].text, "=")
		isText := slices.Contains(textual, name)
		isOutput := name == "--output"
		if (isText || isOutput) && !attached && len(args) > 1 {
			value = args[1].text
			args = args[1:]
		}
		if isOutput {
			sp.file(cmd, Edit, direct, absolute(dir, value), false)
		} else if !isText {
			sp.mentions(cmd, dir, args[:1])
		}
	}
	sp.mentions(cmd, dir, args)
}

// fromSubcommand drops the options that come before git's subcommand.
func fromSubcommand(args []string) []string {
	for len(args) > 0 && isOption(args[0]) {
		if slices.Contains(gitValued, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// gitRuns returns the command line that git is told to run, as by `rebase --exec` or `bisect run`, if any.
func gitRuns(args []string) (line string, runs bool) {
	args = fromSubcommand(args)
	if len(args) == 0 {
		return "", false
	}
	var long []string
	var short, verb string
	switch args[0] {
	case "fetch", "pull", "ls-remote", "push", "archive":
		long = []string{"--upload-pack", "--receive-pack", "--exec"}
	case "clone":
		long = []string{"--upload-pack"}
		short = "-u"
	case "rebase":
		long = []string{"--exec"}
		short = "-x"
	case "difftool":
		long = []string{"--extcmd"}
		short = "-x"
	case "grep":
		long = []string{"--open-files-in-pager"}
		short = "-O"
	case "bisect":
		verb = "run"
	case "submodule":
		verb = "foreach"
	}
	for i, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		switch {
		case verb != "" && arg == verb:
			return strings.Join(slices.DeleteFunc(slices.Clone(args[i+1:]), isOption), " "), true
		case short != "" && strings.HasPrefix(arg, short):
			value = arg[len(short):]
		case len(name) <= len("--") || !slices.ContainsFunc(long, func(option string) bool {
			return strings.HasPrefix(option, name)
		}):
			continue
		}
		if value == "" && i+1 < len(args) {
			value = args[i+1]
		}
		return value, true
	}
	return "", false
}

// gitDoesMore recognises the options of git's reads that write or run something, also abbreviated.
func gitDoesMore(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	if strings.Contains(arg, "%G") { // a format that has gpg check signatures
		return true
	}
	unsafe := []string{
		"--output", "--ext-diff", "--textconv", "--show-signature", "--no-index", "--help", "--remerge-diff",
	}
	abbreviates := func(option string) bool { return strings.HasPrefix(option, name) }
	return len(name) > len("--") && name != "--text" && slices.ContainsFunc(unsafe, abbreviates)
}

func changesConfig(args []string) bool {
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return slices.Contains([]string{"--global", "--local", "--system", "--show-origin", "--list", "-l"}, arg)
	})
	if len(operands) == 0 {
		return false
	}
	first := operands[0]
	onlyAsks := strings.HasPrefix(first, "--get") || first == "get" || first == "list"
	namesOneKey := len(operands) == 1 && !isOption(first) && first != "edit"
	return !onlyAsks && !namesOneKey
}

// inOwnRepository reports whether git in dir uses the tree's repository. An agent can lay out a bare
// one with ordinary edits, and its configuration can make `git status` run anything.
func (sp *splitter) inOwnRepository(dir string) bool {
	for at := sp.resolve(dir, false).path; within(sp.Tree, at); at = filepath.Dir(at) {
		if at == sp.Tree {
			if _, err := os.Lstat(sp.Locate(at + separator + ".git")); err == nil {
				return true
			}
		}
		if _, err := os.Lstat(sp.Locate(at + separator + "HEAD")); err == nil || at == sp.Tree {
			return err != nil
		}
	}
	return false
}
