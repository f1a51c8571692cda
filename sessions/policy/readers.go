package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// BuiltInReads lists the commands that count as reads, given no option that writes or runs anything.
var BuiltInReads = []string{
	"ls", "pwd", "cat", "head", "tail", "wc", "grep", "rg", "sed -n", "find", "git status", "git diff",
	"git log", "git show", "cd",
}

const digits = "0123456789"

// readerOptions returns the options under which a program only reads its operands.
func readerOptions(name string) (options, bool) {
	switch name {
	case "pwd":
		return options{flags: "LP"}, true
	case "ls":
		return options{
			flags:  "1aAbBcCdfFgGhHiklmnopqQrRsStTuUvxX",
			valued: "I",
			long: "ignore= all almost-all human-readable color classify directory recursive reverse " +
				"group-directories-first full-time sort time-style",
		}, true
	case "cat":
		return options{
			flags: "AbeEnstTuv",
			long:  "number number-nonblank show-all show-ends show-tabs squeeze-blank",
		}, true
	case "head", "tail":
		return options{flags: digits + "qvzfF", valued: "nc", long: "lines= bytes= quiet verbose"}, true
	case "wc":
		return options{flags: "clmwL", long: "bytes chars lines words max-line-length"}, true
	case "sed":
		return options{flags: "nErsz", valued: "e", long: "quiet silent regexp-extended expression="}, true
	case "grep":
		return options{flags: digits + "abcEFGhHiIlLnoPqrRsTuUvwxzZ", valued: "ABCefm", long: "line-buffered color " +
			"colour recursive ignore-case line-number count word-regexp line-regexp invert-match only-matching " +
			"files-with-matches files-without-match extended-regexp fixed-strings perl-regexp with-filename " +
			"no-filename no-messages quiet text null binary-files= regexp= file= max-count= context after-context= " +
			"before-context= include= exclude= exclude-dir="}, true
	case "rg":
		return options{flags: "0.abcFHiIlLnNopPqsSuUvVwx", valued: "ABCdeEfgjmMrtT", long: "files hidden no-ignore " +
			"no-ignore-vcs no-heading heading line-number no-line-number column count count-matches ignore-case " +
			"smart-case case-sensitive word-regexp line-regexp fixed-strings invert-match only-matching " +
			"files-with-matches files-without-match with-filename no-filename no-messages multiline multiline-dotall " +
			"pcre2 json vimgrep stats trim quiet text null pretty type-list color= regexp= file= glob= iglob= type= " +
			"type-not= version no-config passthru crlf line-buffered max-columns-preview include-zero encoding= " +
			"engine= threads= max-count= max-depth= max-columns= max-filesize= context= after-context= " +
			"before-context= replace= sort= sortr="}, true
	}
	return options{}, false
}

// printsLines matches the sed scripts that only print, such as 1,80p, /^func/,/^}/p or s/^module //p.
var printsLines = sync.OnceValue(func() *regexp.Regexp {
	const (
		pattern = `/(?:[^/\\\[\n]|\\[^\nc]|\[\^?(?:[^/\\\[\]^\n]|\[:\w+:\])+\])*/`
		address = `(?:\d+|\$|` + pattern + `)`
		lines   = ` *(?:` + address + `(?:,(?:` + address + `|\+\d+))?)? *!?`
		step    = `(?:[pql=]|s` + pattern + `(?:[^/\\\n]|\\[^\nc])*/[gpI]*) *`
	)
	return regexp.MustCompile(`^(?:` + lines + `(?:` + step + `|\{ *(?:` + step + `; *)*(?:` +
		step + `)?\} *)(?:;|$))+$`)
})

// reader adds the files of a program on the built-in list, and reports whether it only reads.
func (sp *splitter) reader(cmd *command, name string, words []word) bool {
	spec, listed := readerOptions(name)
	if !listed {
		return false
	}
	given, files, known := spec.parse(words[1:])
	if !known {
		return false
	}
	if name == "grep" || name == "rg" || name == "sed" {
		var scripts []string
		scripts, files = splitScripts(given, files)
		if name == "sed" && !sedOnlyPrints(given, scripts) {
			return false
		}
		for _, list := range values(given, "f", "file") {
			sp.file(cmd, Read, operand, absolute(cmd.dir, list), false)
		}
	}
	search := searchOf(name, given, files)
	if len(files) == 0 && (search != nil || name == "ls" || name == "rg") {
		files = []string{"."}
	}
	if name == "head" || name == "tail" {
		files = append(files, countsThatMayBeFiles(given)...)
	}
	for _, file := range files {
		sp.readOperand(cmd, file, search)
	}
	return true
}

// splitScripts separates the patterns or scripts of grep, rg and sed from their files.
func splitScripts(given []option, operands []string) (scripts, files []string) {
	firstIsFile := has(given, "e", "regexp", "expression", "f", "file", "files", "type-list")
	if firstIsFile || len(operands) == 0 {
		return values(given, "e", "regexp", "expression"), operands
	}
	return operands[:1], operands[1:]
}

func sedOnlyPrints(given []option, scripts []string) bool {
	doesMore := func(script string) bool { return !printsLines().MatchString(script) }
	return has(given, "n", "quiet", "silent") && !slices.ContainsFunc(scripts, doesMore)
}

// countsThatMayBeFiles returns the values of head's or tail's options that are no numbers. Outside GNU,
// what follows the first operand is a file even if it looks like an option's value.
func countsThatMayBeFiles(given []option) []string {
	return slices.DeleteFunc(values(given, "n", "c", "lines", "bytes"), func(count string) bool {
		return strings.Trim(count, digits+"+-kKmM") == ""
	})
}

// readOperand adds a file that cmd reads. search, if set, is how cmd goes through a folder.
func (sp *splitter) readOperand(cmd *command, file string, search *sweep) {
	if file == "-" {
		return
	}
	at := sp.file(cmd, Read, operand, absolute(cmd.dir, file), false)
	if at.folder && search != nil {
		each := *search
		each.from = at.path
		sp.reachInside(each)
	}
}

// searchOf describes how a program reads the folders that it is given, or is nil if it does not.
func searchOf(name string, given []option, files []string) *sweep {
	switch {
	case name == "grep" && has(given, "r", "R", "recursive"):
		w := &sweep{
			follow:     has(given, "R"),
			include:    values(given, "include"),
			exclude:    values(given, "exclude"),
			excludeDir: values(given, "exclude-dir"),
		}
		if slices.ContainsFunc(w.include, func(glob string) bool { return strings.ContainsAny(glob, `[/\`) }) {
			w.include = nil
			w.exclude = nil
		}
		return w
	case name == "rg" && !has(given, "files", "type-list", "version", "V"):
		// A glob overrides what is ignored or hidden, so one that could name a secret counts as --hidden.
		widened := slices.ContainsFunc(values(given, "g", "glob", "iglob"), func(glob string) bool {
			ending := strings.TrimPrefix(glob[strings.LastIndexByte(glob, '/')+1:], "*")
			namesOneEnding := strings.Contains(glob, "*.") && strings.HasPrefix(ending, ".") &&
				!strings.ContainsAny(ending, "*?[")
			secretEnding := strings.Contains(fold(ending), "env") || slices.Contains(SecretEndings, fold(ending))
			return !strings.HasPrefix(glob, "!") && (!namesOneEnding || secretEnding)
		})
		return &sweep{
			follow:   has(given, "L"),
			selected: !widened && !has(given, "u", ".", "hidden", "no-ignore", "no-ignore-vcs"),
			only:     ripgrepGlobs(given, files),
		}
	}
	return nil
}

// ripgrepGlobs returns globs that cover all that rg's own select below a searched folder, or nil if that may be
// anything.
func ripgrepGlobs(given []option, files []string) (globs []string) {
	if has(given, "iglob") {
		return nil
	}
	for _, glob := range values(given, "g", "glob") {
		folder, base := path.Split(glob)
		switch {
		case strings.HasPrefix(glob, "!"):
		case base == "" || strings.ContainsAny(glob, "#[\\ \t") || strings.Contains(folder, "{") ||
			!doublestar.ValidatePattern(glob):
			return nil
		case folder != "" && (len(files) == 0 || slices.Equal(files, []string{"."})):
			// A glob with a folder in it starts from the working directory.
			globs = append(globs, strings.TrimPrefix(path.Clean(glob), "/"))
		default:
			globs = append(globs, "**/"+base)
		}
	}
	return globs
}

const (
	findFlags = " -print -print0 -ls -prune -quit -empty -depth -xdev -mount -not -and -or -a -o ! ( ) -true -false " +
		"-readable -writable -executable "
	findValued = " -name -iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth -size " +
		"-mtime -mmin -atime -ctime -amin -cmin -lname -ilname -newer -newermt -perm -user -group -links -printf "
)

// find adds the folders that find starts in, and reports whether it only lists them.
func (sp *splitter) find(cmd *command) bool {
	args := cmd.words[1:]
	lists := true
	var roots []string
	for ; len(args) > 0 && strings.IndexAny(args[0], "-(!") != 0; args = args[1:] {
		roots = append(roots, args[0])
	}
	for i := 0; i < len(args); i++ {
		switch test := " " + args[i] + " "; {
		case strings.Contains(args[i], " "):
			lists = false
		case strings.Contains(findValued, test):
			i++
		case !strings.Contains(findFlags, test):
			lists = false
		}
	}
	if roots == nil {
		roots = []string{"."}
	}
	for _, root := range roots {
		if slices.Contains(args, "-delete") {
			sp.change(cmd, absolute(cmd.dir, root), true, false)
		} else {
			sp.file(cmd, Read, operand, absolute(cmd.dir, root), false)
		}
	}
	return lists
}
