package policy

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	// Changers lists the programs whose arguments count as edits.
	Changers = []string{
		"rm", "mv", "cp", "tee", "chmod", "ln", "rmdir", "unlink", "shred", "touch", "mkdir", "truncate",
		"chown", "chgrp", "install",
	}
	// opensNothing lists the programs whose arguments are only text.
	opensNothing = []string{"echo", "printf", "true", "false", ":", "sleep", "which", "type", "basename", "dirname"}
	// subcommanded lists the programs whose bare words are subcommands and targets, whatever files have those names.
	subcommanded = []string{
		"go", "cargo", "npm", "pnpm", "yarn", "bun", "make", "just", "task", "gradle", "gradlew", "mvn",
		"dotnet", "docker", "gh", "uv",
	}
	downloaders = []string{"curl", "wget", "ssh", "nc", "ncat", "telnet", "ping", "http", "https"}
)

// operands adds what a command's arguments name. It returns why the command is opaque, if they make it so.
func (sp *splitter) operands(cmd *command, name string, words []word) (doubt string) {
	reads := false
	args := words[1:]
	if strings.ContainsAny(cmd.words[0], `/\`) && !isSystemProgram(cmd.words[0]) {
		program := &command{words: cmd.words, reads: true} // running a file does not change it
		sp.file(program, Read, guess, absolute(cmd.dir, cmd.words[0]), false)
	}
	for _, assignment := range cmd.env {
		sp.mentions(cmd, cmd.dir, []word{{text: assignment}})
	}
	switch {
	case slices.Contains(opensNothing, name):
	case name == "git":
		reads, doubt = sp.git(cmd, words)
	case name == "find":
		reads = sp.find(cmd)
		if !reads {
			sp.mentions(cmd, cmd.dir, args)
		}
	case slices.Contains(Changers, name):
		sp.changer(cmd, name, args)
	case sp.reader(cmd, name, words):
		reads = true
	default:
		sp.unknownProgram(cmd, name, args)
		for _, output := range filterOutputs(name, args) {
			sp.file(nil, Edit, direct, absolute(cmd.dir, output), false)
		}
	}
	cmd.reads = reads && cmd.words[0] == name && len(cmd.env) == 0
	return doubt
}

// filterOutputs returns the files that sort or uniq writes. People allow those as filters, so this counts as a
// redirection.
func filterOutputs(name string, args []word) (outputs []string) {
	switch name {
	case "sort":
		spec := options{flags: "bcCdfghiMmnRrsuVz", valued: "kotST", long: "output= outpu= outp= out= ou= o="}
		given, _, _ := spec.parse(args)
		return values(given, "o", "ou", "out", "outp", "outpu", "output")
	case "uniq":
		spec := options{flags: "cdDiuz", valued: "fsw", long: "skip-fields= skip-chars= check-chars="}
		if _, files, _ := spec.parse(args); len(files) > 1 {
			return files[1:]
		}
	}
	return nil
}

// unknownProgram adds what can be told from the arguments of a program whose options are not understood.
func (sp *splitter) unknownProgram(cmd *command, name string, args []word) {
	_, isReader := readerOptions(name)
	inPlace := name == "sed" && slices.ContainsFunc(args, mayMeanInPlace)
	if name == "rg" || (name == "grep" && slices.ContainsFunc(args, mayMeanRecursive)) {
		// It may have been given no folder, in which case it searches the one that it runs in.
		at := sp.file(cmd, Read, operand, cmd.dir, false)
		sp.reachInside(sweep{from: at.path})
	}
	for i, arg := range args {
		text := arg.text
		path := absolute(cmd.dir, text)
		exists := func() bool { return !isOption(text) && sp.resolve(path, false).exists }
		switch {
		case arg.dynamic, isSubcommand(name, text):
		case name == "dd" && strings.HasPrefix(text, "of="):
			sp.file(cmd, Edit, operand, absolute(cmd.dir, expandHome(sp.Home, text[len("of="):])), false)
		case inPlace && text != "" && exists():
			sp.file(cmd, Edit, operand, path, false)
		case isReader && exists():
			at := sp.file(cmd, Read, operand, path, false)
			if at.folder && (name == "grep" || name == "rg") {
				sp.reachInside(sweep{from: at.path})
			}
			fallthrough
		default:
			if slices.Contains(downloaders, name) && isDownloadAddress(args, i) {
				sp.address(cmd, text)
			}
			sp.mentions(cmd, cmd.dir, args[i:i+1])
		}
	}
}

func mayMeanInPlace(w word) bool {
	return strings.HasPrefix(w.text, "--i") || hasShortOption(w.text, "iI")
}

func mayMeanRecursive(w word) bool {
	return strings.Contains(w.text, "recurs") || hasShortOption(w.text, "rR")
}

// hasShortOption reports whether arg is a cluster of one-letter options with any of letters in it.
func hasShortOption(arg, letters string) bool {
	return isOption(arg) && arg[1] != '-' && strings.ContainsAny(arg, letters)
}

// isSubcommand reports whether arg is a bare word given to a program that takes subcommands.
func isSubcommand(program, arg string) bool {
	return slices.Contains(subcommanded, program) && !isOption(arg) && !strings.ContainsAny(arg, `./\=`)
}

// isDownloadAddress reports whether args[i] looks like a host, and is not the value of an option that takes a file.
func isDownloadAddress(args []word, i int) bool {
	isValue := i > 0 && slices.Contains([]string{"-o", "-O", "--output", "-T", "-d"}, args[i-1].text)
	return !isValue && isBareAddress(args[i].text)
}

// isBareAddress recognises an address without its scheme, such as example.com/x.
func isBareAddress(text string) bool {
	host, _, _ := strings.Cut(text, "/")
	isSomethingElse := strings.IndexAny(text, "-./@") == 0 || strings.ContainsAny(host, " =") ||
		strings.Contains(text, "://")
	looksLikeHost := strings.Contains(host, ".") || strings.HasPrefix(host, "localhost")
	return looksLikeHost && !isSomethingElse
}

func (sp *splitter) address(cmd *command, address string) {
	a := fetchAction(address)
	a.role = mention
	a.cmd = cmd
	cmd.hosts = append(cmd.hosts, a.Host)
	cmd.addresses = append(cmd.addresses, a.URL)
	if a.Opaque && !slices.Contains(downloaders, programName(cmd.words[0])) {
		a.Opaque = false // to another program it may be any text
	}
	sp.add(a)
}

// mentions adds whatever in the words could be a path or an address: a whole word, or what follows
// the option in --file=x, -fx, @x or HEAD:x.
func (sp *splitter) mentions(cmd *command, dir string, words []word) {
	for _, w := range words {
		if w.dynamic || w.text == "" || len(w.text) > maxPath || strings.Contains(w.text, "\n") {
			continue
		}
		var candidates []string
		switch text := w.text; {
		case !isOption(text):
			candidates = append(candidates, text)
		case text[1] != '-' && len(text) > 2 && !strings.Contains(text, "="):
			candidates = append(candidates, text[2:])
		}
		_, value, found := strings.Cut(w.text, "=")
		if found && !strings.Contains(w.text[:len(w.text)-len(value)], "://") {
			candidates = append(candidates, value)
		}
		for _, text := range candidates {
			sp.mention(cmd, dir, text)
		}
	}
}

func (sp *splitter) mention(cmd *command, dir, text string) {
	if path, local := filePath(text); local {
		text = path
	} else if address, remote := remoteAddress(text); remote {
		scheme, _, _ := strings.Cut(address, "://")
		if !strings.Contains(scheme, "=") && programName(cmd.words[0]) != "sed" {
			sp.address(cmd, address)
		}
		return
	}
	names := []string{text}
	if i := strings.LastIndexAny(text, ":@"); i >= 0 && !strings.Contains(text, " ") {
		names = append(names, text[i+1:], text[:i])
	}
	for _, name := range names {
		if name == "" {
			continue
		}
		// A plain word is a path only if something has that name.
		path := absolute(dir, expandHome(sp.Home, name))
		if (strings.ContainsAny(name, "./\\") && !strings.Contains(name, " ")) || sp.resolve(path, true).exists {
			sp.file(cmd, Read, mention, path, false)
		}
	}
}

// change adds an edit of path, and with recursive of all below it.
func (sp *splitter) change(cmd *command, path string, recursive, keepLink bool) place {
	at := sp.file(cmd, Edit, operand, path, keepLink)
	if at.folder && recursive {
		sp.actions[len(sp.actions)-1].sweep = &sweep{from: at.path}
	}
	return at
}

// changer adds the paths that rm, mv, cp and their kin change.
func (sp *splitter) changer(cmd *command, name string, args []word) {
	known := slices.DeleteFunc(slices.Clone(args), func(w word) bool { return w.dynamic })
	spec := changerOptions(name)
	given, paths, _ := spec.parse(known)
	recursive := name == "mv" || asksForRecursion(given)
	target := sp.changerValues(cmd, name, given, paths)

	setsAttribute := name == "chmod" || name == "chown" || name == "chgrp"
	if setsAttribute && len(paths) > 1 && !sp.resolve(absolute(cmd.dir, paths[0]), true).exists {
		paths = paths[1:] // the mode or the owner
	}
	transfers := slices.Contains([]string{"cp", "mv", "ln"}, name) || (name == "install" && !has(given, "d"))
	if !transfers {
		for _, path := range paths {
			sp.change(cmd, absolute(cmd.dir, path), recursive, name == "rm" || name == "unlink")
		}
		return
	}
	switch {
	case target != "":
	case len(paths) == 1 && name == "ln":
		target = "."
	case len(paths) > 0:
		target = paths[len(paths)-1]
		paths = paths[:len(paths)-1]
	}
	sp.transfer(cmd, name, paths, absolute(cmd.dir, target), recursive, given)
}

func changerOptions(name string) options {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits
	spec := options{flags: letters, long: "target-directory= suffix= reference= mode= owner= group= size= date="}
	switch name {
	case "cp", "mv", "ln":
		spec.valued = "tS"
	case "install":
		spec.valued = "tSmog"
	case "mkdir":
		spec.valued = "m"
	case "truncate", "touch":
		spec.valued = "srdt"
	}
	return spec
}

func asksForRecursion(given []option) bool {
	return has(given, "r", "R", "a") || slices.ContainsFunc(given, func(o option) bool {
		return len(o.name) > 1 && (o.abbreviates("recursive") || o.abbreviates("archive"))
	})
}

// changerValues adds what the values of options name, and returns that of --target-directory.
func (sp *splitter) changerValues(cmd *command, name string, given []option, paths []string) (target string) {
	for _, o := range given {
		if name == "touch" || !o.abbreviates("target-directory") {
			if o.value != "" {
				sp.mention(cmd, cmd.dir, o.value)
			}
			continue
		}
		target = o.value
		if target == "" && len(o.name) > 1 { // abbreviated, so its value is among the paths
			for _, path := range paths {
				sp.change(cmd, absolute(cmd.dir, path), true, false)
			}
		}
	}
	return target
}

// transfer adds the two ends of a copy, a move or a link. A link to a file is a way to change it.
func (sp *splitter) transfer(
	cmd *command, name string, sources []string, target string, recursive bool, given []option,
) {
	links := name == "ln" || (name == "cp" && has(given, "s", "l", "symbolic-link", "link"))
	into := sp.resolve(target, false).folder && !has(given, "T", "no-target-directory")
	if len(sources) == 0 {
		sp.change(cmd, target, false, false)
	}
	for _, source := range sources {
		from := absolute(cmd.dir, source)
		destination := target
		if into {
			destination += separator + nameInTarget(source, given)
		}
		var origin place
		switch {
		case name == "ln" && has(given, "s", "symbolic") && !has(given, "r", "relative"):
			sp.change(cmd, absolute(filepath.Dir(sp.resolve(destination, true).path), source), false, false)
		case links || name == "mv":
			origin = sp.change(cmd, from, recursive, name == "mv")
		default:
			origin = sp.file(cmd, Read, operand, from, false)
			if origin.folder && recursive {
				sp.reachInside(sweep{from: origin.path, follow: has(given, "L", "dereference")})
			}
		}
		at := sp.change(cmd, destination, false, false)
		if origin.folder && at.path != "" {
			sp.reachInside(sweep{from: origin.path})
		}
		// Moving or copying a link makes one too.
		links = links || len(sp.resolve(from, false).via) > len(sp.resolve(from, true).via)
	}
	sp.linked = sp.linked || links
}

// nameInTarget is the path that source gets inside the folder that it is copied or moved to.
func nameInTarget(source string, given []option) string {
	if has(given, "parents") {
		return source
	}
	return filepath.Base(source)
}
