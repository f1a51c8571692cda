package runtime

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/ipc"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/internal/version"
	"meltemi/sessions"
)

// ContractVersion is the version of the socket's contract: its methods, parameters and events.
const ContractVersion = 1

const (
	methodInitialize = "initialize"
	methodEvent      = "event"
	// farewell is how long a closing daemon waits for clients to take their answers.
	farewell = 2 * time.Second
)

// Contract is the failure of a client that speaks no version in common, or skips initialize.
var Contract = fault.Kind{Name: "contract", Code: 1007, Exit: fault.ExitFailed}

// Hello is the parameters of initialize. They hold for every call on the connection.
type Hello struct {
	Version   int    `json:"version,omitzero" help:"the newest contract version that the client speaks"`
	Dir       string `json:"dir,omitzero" help:"the folder that verbs run in; by default the daemon's own"`
	Events    bool   `json:"events,omitzero" help:"send event notifications while verbs run"`
	Attended  bool   `json:"attended,omitzero" help:"a person sees those events, so requests wait for them"`
	Forwarded bool   `json:"forwarded,omitzero" help:"set by meltemi itself when it relays a verb to a session's owner"`
	Scopes    []int  `json:"scopes,omitempty" help:"set by meltemi itself, for a verb that came from inside an agent's scope"`
}

// Welcome is the answer to initialize.
type Welcome struct {
	Version int    `json:"version"` // the contract version that both sides will speak
	Meltemi string `json:"meltemi"`
	Process
}

// Process is a running meltemi that listens.
type Process struct {
	PID      int       `json:"pid"`
	Role     Role      `json:"role"`
	Endpoint string    `json:"endpoint"`
	Started  time.Time `json:"started"`
}

// Processes lists every meltemi that listens, oldest first, without contacting any.
func (d *Daemon) Processes() ([]Process, error) {
	all, err := claim.List[Process](d.Paths.InData("owners"))
	slices.SortFunc(all, func(a, b Process) int { return a.Started.Compare(b.Started) })
	return all, err
}

// ServeEndpoint is the stable address of `serve`.
func (d *Daemon) ServeEndpoint() string {
	return ipc.Endpoint(d.Paths.InData("run"), string(RoleServe))
}

type server struct {
	Process
	listener net.Listener
	claim    *claim.Claim
	closing  context.Context
	hangUp   context.CancelFunc
	clients  sync.WaitGroup
}

// Listen opens this process's socket, unless it is open, and returns its address.
func (d *Daemon) Listen() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return "", errShuttingDown
	}
	if d.server != nil {
		return d.server.Endpoint, nil
	}
	// Processes in different containers may share a data folder and a process id.
	name := strconv.Itoa(os.Getpid()) + "-" + newID()[:4]
	if d.Role == RoleServe {
		name = string(RoleServe)
	}
	s := &server{
		Process: Process{
			PID:      os.Getpid(),
			Role:     d.Role,
			Endpoint: ipc.Endpoint(d.Paths.InData("run"), name),
			Started:  time.Now(),
		},
	}
	var err error
	s.claim, err = claim.Take(d.Paths.InData("owners", name+".json"), s.Process)
	if errors.Is(err, claim.ErrHeld) {
		return "", fault.Refused.Errorf("`serve` is already running, on %s", s.Endpoint).
			Try("use that one, or end it with `meltemi stop`")
	} else if err != nil {
		return "", err
	}
	s.listener, err = ipc.Listen(s.Endpoint)
	if err != nil {
		s.claim.Release()
		return "", err
	}
	s.clients.Go(d.sweep)
	s.closing, s.hangUp = context.WithCancel(context.Background())
	s.clients.Go(func() { d.accept(s) })
	d.server = s
	return s.Endpoint, nil
}

func (d *Daemon) accept(s *server) {
	for s.closing.Err() == nil {
		conn, err := s.listener.Accept()
		if err != nil {
			select { // out of descriptors, or closing
			case <-s.closing.Done():
			case <-time.After(50 * time.Millisecond):
			}
			continue
		}
		s.clients.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(s.closing, func() {
				_ = conn.SetReadDeadline(time.Now())
				_ = conn.SetWriteDeadline(time.Now().Add(farewell))
			})()
			d.serve(s.closing, conn, conn, Caller{Conn: conn}, s.Process)
		})
	}
}

func (s *server) close() {
	s.hangUp()
	_ = s.listener.Close()
	s.claim.Release()
	s.clients.Wait()
}

// ServeStreams speaks the socket's protocol on r and w, until r ends and its calls are answered.
func (d *Daemon) ServeStreams(ctx context.Context, r io.Reader, w io.Writer, dir string) {
	d.serve(ctx, r, w, Caller{Dir: dir}, Process{PID: os.Getpid(), Role: d.Role, Started: time.Now()})
}

func (d *Daemon) serve(closing context.Context, r io.Reader, w io.Writer, caller Caller, self Process) {
	var hello *Hello
	var peer *rpc.Peer
	made := make(chan struct{})
	peer = rpc.New(r, w, rpc.Handler{
		Noise: func([]byte) {
			<-made
			peer.Reject(&rpc.Error{Code: rpc.CodeParse, Message: "each line must be one JSON-RPC 2.0 message"})
		},
		Request: func(ctx context.Context, method string, params jsonx.Raw) rpc.Reply {
			<-made
			if method == methodInitialize {
				var err error
				hello, err = greet(params, &caller)
				if err != nil {
					return rpc.Fail(toWire(err))
				}
				return func() (any, error) { return Welcome{ContractVersion, version.Number, self}, nil }
			}
			if hello == nil {
				return rpc.Fail(toWire(Contract.Errorf("%s came before initialize", method).
					Try(`start with {"method":"initialize","params":{"version":%d}}`, ContractVersion)))
			}
			c := caller
			c.Context = ctx
			if hello.Events {
				c.Sink = func(events []sessions.Event) {
					for i := range events {
						_ = peer.Notify(context.Background(), methodEvent, &events[i])
					}
				}
			}
			return func() (any, error) {
				result, err := d.call(c, method, params)
				return result, toWire(err)
			}
		},
	})
	close(made)
	defer context.AfterFunc(closing, func() { time.AfterFunc(farewell, peer.Close) })()
	<-peer.Ended()
	// A client may close its side and still await answers. One that stands for a person has left.
	if hello != nil && (hello.Forwarded || hello.Attended) && closing.Err() == nil {
		peer.Close()
	}
	peer.Finish()
}

func (d *Daemon) call(c Caller, method string, params jsonx.Raw) (any, error) {
	if method == methodOffer {
		return d.takeOffer(c.Context, params)
	}
	return d.Methods(c, method, params)
}

// greet reads initialize and applies it to the connection's caller.
func greet(params jsonx.Raw, c *Caller) (*Hello, error) {
	hello := Hello{Version: ContractVersion}
	if len(params) > 0 {
		if err := jsonx.Unmarshal(params, &hello); err != nil {
			return nil, Contract.Errorf("initialize: %w", err).Try("see docs/socket.md")
		}
	}
	if hello.Version < ContractVersion {
		return nil, Contract.Errorf("the client speaks contract version %d, and this meltemi version %d",
			hello.Version, ContractVersion).
			Try("update the client")
	}
	dir, err := WorkingDir(c.Dir, hello.Dir)
	c.Dir = dir
	c.Attended = hello.Attended
	c.Forwarded = hello.Forwarded
	c.Scopes = append(c.Scopes, hello.Scopes...)
	if err != nil {
		return nil, err
	}
	return &hello, nil
}

// WorkingDir resolves the folder dir from base; either may be empty, for the process's own.
func WorkingDir(base, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(cmp.Or(base, "."), dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fault.Usage.Errorf("%s is not a folder", dir).Try("give a folder that exists")
	}
	return Canonical(dir), nil
}

// wireFault is a fault in the data of a JSON-RPC error.
type wireFault struct {
	fault.Error
	Done jsonx.Raw `json:"done,omitzero"`
}

func toWire(err error) error {
	var protocol *rpc.Error
	if err == nil || errors.As(err, &protocol) {
		return err
	}
	wire := wireFault{Error: *fault.From(err)}
	if wire.Error.Done != nil {
		wire.Done, _ = jsonx.Marshal(wire.Error.Done)
	}
	data, _ := jsonx.Marshal(wire)
	return &rpc.Error{Code: wire.Code, Message: wire.Message, Data: data}
}

func fromWire(err error) error {
	var protocol *rpc.Error
	var wire wireFault
	if !errors.As(err, &protocol) || jsonx.Unmarshal(protocol.Data, &wire) != nil || wire.Kind == "" {
		return err
	}
	if wire.Done != nil {
		wire.Error.Done = wire.Done
	}
	return &wire.Error
}

// sweep removes what killed processes left behind: their claims and their sockets.
func (d *Daemon) sweep() {
	claim.Sweep(d.Paths.InData("owners"), func(name string) {
		_ = os.Remove(ipc.Endpoint(d.Paths.InData("run"), strings.TrimSuffix(name, ".json")))
	})
}
