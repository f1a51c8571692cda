package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/enclosure"
)

// origins tells the agent's own processes from its commands.
type origins struct {
	run *Run
	// piloted says that the first process is an adapter of Meltemi's, which may start its agent's program again.
	piloted bool

	mu       sync.Mutex
	prompted bool
	first    []enclosure.Identity // the processes that were there before the first prompt
	allowed  map[string]allowance // by tool call
}

// allowance lets the programs of one tool call connect.
type allowance struct {
	programs []string
	earlier  []enclosure.Identity // what ran already, and so is no part of the call
}

func identities(all enclosure.Processes) (found []enclosure.Identity) {
	for _, process := range all {
		found = append(found, process.Identity)
	}
	return found
}

// beforePrompt notes, the first time, which processes are the agent's.
func (o *origins) beforePrompt() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.prompted {
		o.prompted = true
		o.first = identities(o.run.box.Processes())
	}
}

func (o *origins) allow(call string, programs []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.allowed[call] = allowance{programs, identities(o.run.box.Processes())}
}

// forget ends the allowance of a call, or with an empty id all of them.
func (o *origins) forget(call string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if call == "" {
		clear(o.allowed)
	}
	delete(o.allowed, call)
}

// of says whose a socket is.
func (o *origins) of(socket enclosure.Socket) origin {
	all := o.run.box.Processes()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, process := range all {
		if from := o.ofProcess(all, process); from != fromCommand && o.run.box.Holds(process, socket) {
			return from
		}
	}
	return fromCommand
}

// mayBeAgents reports whether a socket is the agent's, or nobody's, as the agent's is while that exits.
func (o *origins) mayBeAgents(socket enclosure.Socket) bool {
	if o.of(socket) == fromAgent {
		return true
	}
	for _, process := range o.run.box.Processes() {
		if o.run.box.Holds(process, socket) {
			return false
		}
	}
	return true
}

func (o *origins) ofProcess(all enclosure.Processes, process enclosure.Process) origin {
	lineage := all.Lineage(process)
	cameFirst := !o.prompted || slices.Contains(o.first, process.Identity)
	if (cameFirst && !slices.ContainsFunc(lineage, o.runsFromTree)) || o.isPiloted(all, lineage) {
		return fromAgent
	}
	for _, allowed := range o.allowed {
		if slices.ContainsFunc(lineage, allowed.covers) {
			return fromAllowed
		}
	}
	return fromCommand
}

// isPiloted recognises the program that an adapter has started: the first child of a supervisor, which is the adapter's
// child. A command's orphan may become that supervisor's child too, but never its first.
func (o *origins) isPiloted(all enclosure.Processes, lineage []enclosure.Process) bool {
	if !o.piloted || len(lineage) != 3 { // the program, its supervisor, the adapter
		return false
	}
	supervisor, adapter := lineage[1], lineage[2]
	return all.IsFirstChild(adapter) && supervisor.Program == adapter.Program && all.IsFirstChild(lineage[0])
}

// runsFromTree reports whether a process runs code that the agent can have written. Git counts, for its settings.
func (o *origins) runsFromTree(process enclosure.Process) bool {
	if isWithin(o.run.Project, process.Program) || filepath.Base(process.Program) == "git" {
		return true
	}
	return slices.ContainsFunc(process.Args, func(arg string) bool {
		// Python looks for a module in its folder first.
		if arg == "-m" && strings.HasPrefix(filepath.Base(process.Program), "python") {
			return isWithin(o.run.Project, process.Dir)
		}
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(process.Dir, arg)
		}
		arg = o.run.Seen(arg)
		return isWithin(o.run.Project, arg) && isFile(o.run.Locate(arg))
	})
}

func isFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir()
}

// covers reports whether a process is one of the call's programs, or an interpreter that runs one.
func (a allowance) covers(process enclosure.Process) bool {
	words := strings.Fields(strings.Join(process.Args, " ")) // some programs rewrite their arguments as one
	// A shell that was handed a whole line, as by -c or -lc, also runs the line's other commands.
	if len(words) > 1 && strings.HasPrefix(words[1], "-") && strings.HasSuffix(words[1], "c") {
		words = words[:1]
	}
	return !slices.Contains(a.earlier, process.Identity) &&
		slices.ContainsFunc(words[:min(len(words), 3)], func(word string) bool {
			name := strings.ToLower(filepath.Base(word))
			stem := strings.TrimSuffix(name, filepath.Ext(name))
			return slices.Contains(a.programs, name) || slices.Contains(a.programs, stem)
		})
}
