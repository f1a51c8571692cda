package enclosure

import (
	"fmt"
	"io/fs"
	"net/netip"
	"strconv"
	"strings"
)

// Socket is a TCP socket.
type Socket struct {
	Address netip.AddrPort // its own
	inode   uint32
}

// Process is one that runs in a sandbox.
type Process struct {
	Identity
	Parent  int
	Program string // its file
	Args    []string
	Dir     string
}

// Identity tells a process from a later one that has its id.
type Identity struct {
	ID      int    // in the sandbox
	Started uint64 // in clock ticks
}

// Processes are all those of a sandbox at one moment, by id. The supervisor is left out.
type Processes map[int]Process

const supervisorID = 1

// Processes lists what runs in the sandbox.
func (e *Enclosure) Processes() Processes {
	all := Processes{}
	entries, _ := fs.ReadDir(e.Inside.FS(), "proc")
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil || id == supervisorID {
			continue
		}
		if process, alive := e.process(id); alive {
			all[id] = process
		}
	}
	return all
}

func (e *Enclosure) process(id int) (p Process, alive bool) {
	const parentField, startField = 1, 19 // counted from the one after the name, which may hold anything
	folder := "proc/" + strconv.Itoa(id)
	stat, _ := e.Inside.ReadFile(folder + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startField {
		return p, false
	}
	p.ID = id
	p.Parent, _ = strconv.Atoi(fields[parentField])
	p.Started, _ = strconv.ParseUint(fields[startField], 10, 64)
	p.Program, _ = e.Inside.Readlink(folder + "/exe")
	p.Dir, _ = e.Inside.Readlink(folder + "/cwd")
	line, _ := e.Inside.ReadFile(folder + "/cmdline")
	p.Args = strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
	return p, true
}

// Holds reports whether a process has a socket open.
func (e *Enclosure) Holds(p Process, socket Socket) bool {
	folder, err := e.Inside.OpenRoot("proc/" + strconv.Itoa(p.ID) + "/fd")
	if err != nil {
		return false
	}
	defer folder.Close() //nolint:errcheck // it was only read
	listing, err := folder.Open(".")
	if err != nil {
		return false
	}
	defer listing.Close()
	descriptors, _ := listing.Readdirnames(0)
	wanted := fmt.Sprintf("socket:[%d]", socket.inode)
	for _, descriptor := range descriptors {
		if target, _ := folder.Readlink(descriptor); target == wanted {
			return true
		}
	}
	return false
}

// Lineage lists a process and those above it, nearest first.
func (all Processes) Lineage(p Process) (lineage []Process) {
	for known := true; known && len(lineage) <= len(all); p, known = all[p.Parent] {
		lineage = append(lineage, p)
	}
	return lineage
}

// IsFirstChild reports whether no other child of p's parent is older.
func (all Processes) IsFirstChild(p Process) bool {
	for _, other := range all {
		isOlder := other.Started < p.Started || (other.Started == p.Started && other.ID < p.ID)
		if other.Parent == p.Parent && isOlder {
			return false
		}
	}
	return true
}
