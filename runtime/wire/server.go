package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/ipc"
	"meltemi/internal/jsonx"
	"meltemi/runtime/access"
	"meltemi/runtime/store"
)

// Service is what a process offers to its clients.
type Service interface {
	// Call runs a verb, or MethodWatch.
	Call(ctx context.Context, from Origin, method string, params jsonx.Raw) (any, error)
	// NeighbourStarted says that another process has begun to listen.
	NeighbourStarted()
}

// Server is this process's socket.
type Server struct {
	self     Process
	service  Service
	listener net.Listener
	claim    *claim.Claim
	closing  context.Context
	hangUp   context.CancelFunc
	running  sync.WaitGroup
}

// Listen opens a socket for this process, and publishes it. The caller must Close the result.
func Listen(paths store.Paths, role Role, service Service) (s *Server, err error) {
	// Processes in different containers may share a data folder and a process id.
	name := strconv.Itoa(os.Getpid()) + "-" + store.NewID()[:4]
	if role == RoleServe {
		name = string(RoleServe)
	}
	s = &Server{
		self:    Process{PID: os.Getpid(), Role: role, Endpoint: endpoint(paths, name), Started: time.Now()},
		service: service,
	}
	s.claim, err = claim.Take(paths.InData("owners", name+".json"), s.self)
	if errors.Is(err, claim.ErrHeld) {
		return nil, fault.Refused.Errorf("`serve` is already running, on %s", s.self.Endpoint).
			Try("use that one, or end it with `meltemi stop`")
	}
	if err != nil {
		return nil, err
	}
	s.listener, err = ipc.Listen(s.self.Endpoint)
	if err != nil {
		s.claim.Release()
		return nil, err
	}
	s.closing, s.hangUp = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	s.running.Go(func() {
		sweep(paths)
		tellWatchers(s.closing, paths, s.self)
	})
	return s, nil
}

// Endpoint is the server's address.
func (s *Server) Endpoint() string { return s.self.Endpoint }

// AnnounceWatching has every process that starts from now on say so to this one.
func (s *Server) AnnounceWatching() error {
	watching := s.self
	watching.Watches = true
	return s.claim.Publish(watching)
}

func (s *Server) accept() {
	for s.closing.Err() == nil {
		conn, err := s.listener.Accept()
		if err != nil {
			select { // out of descriptors, or closing
			case <-s.closing.Done():
			case <-time.After(50 * time.Millisecond):
			}
			continue
		}
		s.running.Go(func() {
			defer conn.Close()
			origin := Origin{Principal: access.OfPeer(conn), Remote: true}
			newConnection(s.closing, s.self, s.service, origin).serveSocket(conn)
		})
	}
}

// ServeConfined serves a client in a sandbox. Its origin is fixed, whatever the client says of itself.
func (s *Server) ServeConfined(conn net.Conn, origin Origin) {
	origin.Remote = true
	newConnection(s.closing, s.self, s.service, origin).serveSocket(conn)
}

// Close answers the clients that still wait, and stops listening.
func (s *Server) Close() {
	s.hangUp()
	_ = s.listener.Close()
	s.claim.Release()
	s.running.Wait()
}

// ServeStreams speaks the protocol on r and w, for whoever started this process, until r ends and its
// calls are answered.
func ServeStreams(ctx context.Context, r io.Reader, w io.Writer, dir string, role Role, service Service) {
	self := Process{PID: os.Getpid(), Role: role, Started: time.Now()}
	c := newConnection(ctx, self, service, Origin{Principal: access.OfThisProcess(), Dir: dir})
	c.serve(r, w, func() {})
}
