package policy

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"meltemi/sessions/dialect"
)

// The limits past which a command line is not analysed, and asks.
const (
	MaxCommandSize = 64 << 10 // bytes
	MaxCommands    = 256
	maxWrappers    = 12
	maxFolders     = 8
)

// folders is every working directory that a command may start in, since a cd before it may have failed.
type folders []string

func (f folders) with(more ...string) folders {
	for _, dir := range more {
		if !slices.Contains(f, dir) {
			f = append(slices.Clip(f), dir)
		}
	}
	return f
}

// setting is what a command inherits from the wrappers around it.
type setting struct {
	env      []string
	wrappers [][]string
	depth    int
	input    *syntax.Redirect // its here-document
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// parse returns the statements before any error too: a shell runs those before it meets the error.
func parse(line string) (statements []*syntax.Stmt, err error) {
	parser, _ := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	for statement, failure := range parser.StmtsSeq(strings.NewReader(line)) {
		if failure != nil {
			err = failure
		} else if err == nil {
			statements = append(statements, statement)
		}
	}
	return statements, err
}

// line adds the actions of a command line.
func (sp *splitter) line(line string, at folders, in setting) {
	if len(line) > MaxCommandSize {
		sp.unread(Execute, line, fmt.Sprintf("it is longer than %d KiB", MaxCommandSize>>10))
		return
	}
	before := len(sp.actions)
	statements, err := parse(line)
	sh := script{sp, line, in}
	sh.list(statements, at)
	switch {
	case err != nil:
		sp.unread(Execute, line, "it cannot be parsed: "+err.Error())
	case strings.ContainsAny(line, "\r\x00"):
		sp.unread(Execute, line, "shells differ on what a carriage return or a NUL means")
	case continuesComment(line):
		sp.unread(Execute, line, "shells differ on a backslash at the end of a comment")
	case runtime.GOOS == "windows" && strings.ContainsAny(line, `\%^`):
		sp.unread(Execute, line, "cmd and PowerShell read it differently from a POSIX shell")
	case len(sp.actions) == before:
		sp.opaque(Execute, line, "it holds no command")
	}
}

func continuesComment(text string) bool {
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\\\n") && strings.Contains(line, "#") {
			return true
		}
	}
	return false
}

// script walks one parsed line. Its methods return where the shell may be after success and after failure.
type script struct {
	*splitter
	source string
	in     setting
}

func (sh *script) list(statements []*syntax.Stmt, at folders) (ok, failed folders) {
	ok = at
	for _, statement := range statements {
		ok, failed = sh.statement(statement, ok.with(failed...))
	}
	return ok, failed
}

func (sh *script) statement(statement *syntax.Stmt, at folders) (ok, failed folders) {
	if sh.full() {
		return at, at
	}
	if len(at) > maxFolders {
		sh.unknown(statement, "too many folders are possible here")
		at = at[:maxFolders]
	}
	ok, failed = sh.compound(statement, at)
	for _, redirect := range statement.Redirs {
		sh.redirect(statement, redirect, at)
	}
	switch {
	case statement.Background || statement.Coprocess:
		return at, nil
	case statement.Negated:
		ok = ok.with(failed...)
		return ok, ok
	}
	return ok, failed
}

func (sh *script) compound(statement *syntax.Stmt, at folders) (ok, failed folders) {
	switch cmd := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return sh.call(statement, cmd, at)
	case *syntax.BinaryCmd:
		return sh.binary(cmd, at)
	case *syntax.Block:
		return sh.list(cmd.Stmts, at)
	case *syntax.Subshell:
		sh.list(cmd.Stmts, at)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			ok, failed = sh.statement(cmd.Stmt, at)
			ok = ok.with(failed...).with(at...) // in some shells time is a program
			return ok, ok
		}
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			met, unmet := sh.list(cmd.Cond, at)
			done, undone := sh.list(cmd.Then, met)
			ok = ok.with(done...).with(undone...)
			at = met.with(unmet...)
		}
		ok = ok.with(at...)
		return ok, ok
	case *syntax.DeclClause:
		sh.nested(cmd, at)
		env, plain := sh.assignments(cmd.Args)
		if cmd.Variant.Value == "export" && plain && len(env) == 0 && len(cmd.Args) > 0 {
			sh.harmless(strings.Fields(sourceOf(sh.source, cmd)), at[0])
		} else {
			sh.unknown(cmd, "it sets variables for later commands")
		}
	default:
		sh.unknown(cmd, "loops, functions, tests and arithmetic are not followed")
		sh.nested(cmd, at)
	}
	return at, at
}

func (sh *script) binary(cmd *syntax.BinaryCmd, at folders) (ok, failed folders) {
	leftOK, leftFailed := sh.statement(cmd.X, at)
	switch cmd.Op {
	case syntax.AndStmt:
		ok, failed = sh.statement(cmd.Y, leftOK)
		return ok, failed.with(leftFailed...)
	case syntax.OrStmt:
		ok, failed = sh.statement(cmd.Y, leftFailed.with(at...))
		return ok.with(leftOK...), failed
	}
	ok, failed = sh.statement(cmd.Y, at)
	ok = at.with(ok...).with(failed...) // zsh runs the end of a pipeline in the shell itself
	return ok, ok
}

func (sh *script) unknown(node syntax.Node, why string) {
	sh.commands++
	sh.opaque(Execute, sourceOf(sh.source, node), why)
}

// nested adds the commands inside node, such as substitutions and the bodies of loops.
func (sh *script) nested(node syntax.Node, at folders) {
	syntax.Walk(node, func(inner syntax.Node) bool {
		if _, isText := inlineText(inner); isText {
			return false
		}
		statement, is := inner.(*syntax.Stmt)
		if is {
			ok, failed := sh.statement(statement, at)
			at = at.with(ok...).with(failed...)
		}
		return !is
	})
}

// assignments returns those that may change what runs, and whether all have a known value.
func (sh *script) assignments(assigns []*syntax.Assign) (env []string, plain bool) {
	for _, assign := range assigns {
		setsArray := assign.Index != nil || assign.Array != nil
		if assign.Name == nil || assign.Naked || assign.Append || setsArray {
			return env, false
		}
		var value word
		if assign.Value != nil {
			value = readWord(sourceOf(sh.source, assign.Value), sh.Home, assign.Value)
		}
		if value.dynamic {
			return env, false
		}
		env = withVariable(env, assign.Name.Value+"="+value.text)
	}
	return env, true
}

// HarmlessVariables may be set before any command, to a value that is not a path.
var HarmlessVariables = []string{
	"CI", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "TERM", "COLUMNS", "LINES", "LANG", "LC_ALL", "LC_CTYPE", "LC_COLLATE",
	"TZ", "GIT_OPTIONAL_LOCKS",
	"GOOS", "GOARCH", "CGO_ENABLED", "NODE_ENV", "RUST_BACKTRACE", "RUST_LOG", "PYTHONUNBUFFERED",
	"PYTHONDONTWRITEBYTECODE",
}

func withVariable(env []string, assignment string) []string {
	name, value, _ := strings.Cut(assignment, "=")
	isHarmless := slices.Contains(HarmlessVariables, name) && !strings.ContainsAny(value, "/\\$`[")
	turnsPagerOff := assignment == "PAGER=cat" || assignment == "GIT_PAGER=cat"
	if isHarmless || turnsPagerOff {
		return env
	}
	return append(slices.Clip(env), assignment)
}

func (sh *script) call(statement *syntax.Stmt, call *syntax.CallExpr, at folders) (ok, failed folders) {
	sh.nested(call, at)
	in := sh.in
	env, plain := sh.assignments(call.Assigns)
	in.env = slices.Concat(in.env, env)
	in.input = nil
	for _, redirect := range statement.Redirs {
		if redirect.Hdoc != nil || redirect.Op == syntax.WordHdoc {
			in.input = redirect
		}
	}
	switch {
	case len(call.Args) == 0:
		sh.unknown(call, "it sets variables for later commands")
		return at, at
	case !plain:
		sh.unknown(call, "a variable's value is known only when it runs")
	}
	words := readWords(sh.source, sh.Home, call.Args)
	if words[0].text == "cd" && len(in.env) == 0 {
		return sh.changeFolder(words, at)
	}
	for _, dir := range at {
		sh.simple(words, dir, in)
	}
	return at, at
}

func (sh *script) changeFolder(words []word, at folders) (ok, failed folders) {
	sh.commands++
	if len(words) == 3 && words[1].text == "--" {
		words = []word{words[0], words[2]}
	}
	for _, dir := range at {
		expanded := sh.expandGlobs(words, dir)
		if len(words) == 1 && sh.Home != "" {
			expanded = []word{words[0], {text: sh.Home}}
		}
		if len(expanded) != 2 || expanded[1].dynamic || strings.IndexAny(expanded[1].text, "-+") == 0 {
			sh.opaque(Execute, joinWords(words), "the folder is known only when it runs")
			return at, at
		}
		target := absolute(dir, expanded[1].text)
		cmd := &command{words: texts(expanded), dir: dir, reads: true}
		sh.add(commandAction(cmd, joinWords(words)))
		// The shell drops ".." before it follows links, and tries the other way if that fails.
		logical := sh.file(cmd, Read, operand, filepath.Clean(target), false)
		physical := sh.file(cmd, Read, operand, target, false)
		ok = ok.with(filepath.Clean(target))
		if physical.path != logical.path {
			ok = ok.with(physical.path)
		}
		if !logical.folder || sh.changed {
			failed = failed.with(dir)
		}
	}
	return ok, failed
}

func (sh *script) redirect(statement *syntax.Stmt, redirect *syntax.Redirect, at folders) {
	sh.nested(redirect, at)
	if redirect.N != nil && strings.Trim(redirect.N.Value, "0123456789") != "" {
		sh.unknown(redirect, "it sets variables for later commands")
	}
	targets := readWords(sh.source, sh.Home, []*syntax.Word{redirect.Word})
	kind := Edit
	target := targets[0]
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if redirect.Hdoc != nil && slices.ContainsFunc(redirect.Hdoc.Parts, isExpansion) {
			sh.unknown(statement, "its input is known only when it runs")
		}
		return
	case syntax.WordHdoc:
		if target.dynamic {
			sh.unknown(statement, "its input is known only when it runs")
		}
		return
	case syntax.DplIn, syntax.DplOut:
		if !target.dynamic && strings.Trim(target.text, "0123456789-") == "" {
			return
		}
	case syntax.RdrIn:
		kind = Read
	case syntax.RdrAll, syntax.AppAll:
		if statement.Cmd != nil && statement.Cmd.End().After(redirect.Pos()) {
			sh.unknown(statement, "some shells start a new command after &>")
		}
	}
	sh.redirectTo(kind, redirect, targets, at)
}

// redirectTo adds the file, or the connection, that a redirection opens.
func (sh *script) redirectTo(kind dialect.Kind, redirect *syntax.Redirect, targets []word, at folders) {
	target := targets[0]
	if target.dynamic {
		sh.opaque(kind, sourceOf(sh.source, redirect), "the file is known only when the command runs")
		return
	}
	if rest, found := strings.CutPrefix(strings.Replace(target.text, "/dev/udp/", "/dev/tcp/", 1), "/dev/tcp/"); found {
		sh.add(fetchAction("tcp://" + strings.Replace(rest, "/", ":", 1)))
		return
	}
	for _, dir := range at {
		names := []word{target}
		if target.pattern != "" {
			names = append(names, sh.expandGlobs(targets, dir)...)
		}
		for _, name := range names {
			if name.dynamic {
				sh.opaque(kind, name.text, "the glob names too many files")
			}
			sh.file(nil, kind, direct, absolute(dir, name.text), false)
			if redirect.Op == syntax.RdrInOut {
				sh.file(nil, Read, direct, absolute(dir, name.text), false)
			}
		}
	}
}

func isExpansion(part syntax.WordPart) bool {
	_, literal := part.(*syntax.Lit)
	return !literal
}

// file adds an action on a path that a command line names.
func (sp *splitter) file(cmd *command, kind dialect.Kind, as role, path string, keepLink bool) place {
	if (isStream(filepath.ToSlash(path[len(filepath.VolumeName(path)):])) && !keepLink) || sp.full() {
		return place{}
	}
	at := sp.resolve(path, keepLink)
	a := fileAction(kind, at)
	a.role = as
	a.cmd = cmd
	if as == mention && !at.exists {
		a.role = guess
	}
	if sp.linked && !at.exists && a.role != guess {
		a.Opaque = true
		a.doubt = "it may lead through a link that the same line makes"
	}
	if cmd != nil {
		cmd.paths = append(cmd.paths, at.path)
	}
	sp.add(a)
	return at
}
