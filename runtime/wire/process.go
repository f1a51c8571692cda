package wire

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/ipc"
	"meltemi/runtime/store"
)

// Role is what kind of process a daemon lives in.
type Role string

// The roles.
const (
	RoleCommand  Role = "command" // a one-shot verb or a script
	RoleShell    Role = "shell"
	RoleServe    Role = "serve"
	RoleBridge   Role = "bridge"
	RoleDetached Role = "detached"
)

// HasNoTerminal reports whether a person can see the process's requests only from elsewhere.
func (r Role) HasNoTerminal() bool { return r == RoleServe || r == RoleBridge || r == RoleDetached }

// Process is a running meltemi that listens.
type Process struct {
	PID      int       `json:"pid"`
	Role     Role      `json:"role"`
	Endpoint string    `json:"endpoint"`
	Started  time.Time `json:"started"`
	// Watches says that it follows the sessions of all others, and so must be told of a new one.
	Watches bool `json:"watches,omitzero"`
}

// Processes lists every meltemi that listens, oldest first, without contacting any.
func Processes(paths store.Paths) ([]Process, error) {
	all, err := claim.List[Process](paths.InData("owners"))
	slices.SortFunc(all, func(a, b Process) int { return a.Started.Compare(b.Started) })
	return all, err
}

// ServeEndpoint is the stable address of `serve`.
func ServeEndpoint(paths store.Paths) string { return endpoint(paths, string(RoleServe)) }

func endpoint(paths store.Paths, name string) string { return ipc.Endpoint(paths.InData("run"), name) }

// sweep removes what killed processes left behind: their claims and their sockets.
func sweep(paths store.Paths) {
	claim.Sweep(paths.InData("owners"), func(name string) {
		_ = os.Remove(endpoint(paths, strings.TrimSuffix(name, ".json")))
	})
}

// tellWatchers says to those who watch that self has started. It waits for no answer, since one may be suspended.
func tellWatchers(ctx context.Context, paths store.Paths, self Process) {
	processes, _ := Processes(paths)
	for _, other := range processes {
		if !other.Watches || other.Endpoint == self.Endpoint {
			continue
		}
		if conn, err := ipc.Dial(ctx, other.Endpoint); err == nil {
			_, _ = io.WriteString(conn, `{"jsonrpc":"2.0","method":"`+methodStarted+`"}`+"\n")
			_ = conn.Close()
		}
	}
}
