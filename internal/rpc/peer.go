// Package rpc is a JSON-RPC 2.0 peer over lines. It serves the agents' pipes and Meltemi's own socket.
//
// Messages are handled in the order they arrive, in the read loop, so a slow handler slows the
// sender and nothing is ever dropped or reordered.
package rpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"

	"meltemi/internal/crash"
	"meltemi/internal/jsonx"
)

// ErrClosed says that the other side has gone.
var ErrClosed = errors.New("the connection closed")

// Reply computes the answer to a request. It runs on a goroutine of its own, and may wait.
type Reply func() (any, error)

// Fail is the Reply that answers with err.
func Fail(err error) Reply { return func() (any, error) { return nil, err } }

// Handler receives what the other side sends. Every function is optional, runs in the read loop,
// and must not wait for the peer.
type Handler struct {
	// Notify gets a notification; params is valid only during the call.
	Notify func(method string, params jsonx.Raw)
	// Request gets a request. ctx ends when the sender cancels it, or with cause ErrClosed on Close.
	Request func(ctx context.Context, method string, params jsonx.Raw) Reply
	// Noise gets text that is not a message.
	Noise func(line []byte)
	// Drained is called when all input so far has been handled: the moment to flush.
	Drained func()
	// MaxCalls, if set, is how many requests may await their answers at once. It bounds what a sender
	// that reads nothing can cost.
	MaxCalls int
}

type answer struct {
	result jsonx.Raw
	err    error
}

// Peer is one end of a connection. Its methods are safe for concurrent use.
type Peer struct {
	handler Handler
	outbox  chan parcel
	ctx     context.Context
	close   context.CancelCauseFunc
	replies sync.WaitGroup
	ended   chan struct{} // input has ended
	written chan struct{} // the writer has stopped
	readErr error

	slots     chan struct{} // holds a value for each request that MaxCalls counts
	saturated bool          // the latest request found no slot; only the read loop uses it
	answering sync.Mutex    // held while an answer is encoded and queued, so that large ones never pile up

	mu      sync.Mutex
	lastID  int
	calls   map[string]chan answer
	serving map[string]context.CancelFunc
}

// New starts a peer. The caller keeps r and w, and closes them after Close.
func New(r io.Reader, w io.Writer, h Handler) *Peer {
	p := &Peer{
		handler: h, outbox: make(chan parcel, 128), slots: make(chan struct{}, h.MaxCalls),
		ended: make(chan struct{}), written: make(chan struct{}),
		calls: map[string]chan answer{}, serving: map[string]context.CancelFunc{},
	}
	p.ctx, p.close = context.WithCancelCause(context.Background())
	go p.write(w)
	go p.read(r)
	return p
}

// Ended is closed once the other side has stopped sending and all it sent has been handled.
func (p *Peer) Ended() <-chan struct{} { return p.ended }

// Err says why input ended: ErrClosed, ErrLineTooLong, or a handler's panic. It is valid after Ended.
func (p *Peer) Err() error { return p.readErr }

// Close abandons the requests being served and stops writing, after what is already queued.
func (p *Peer) Close() { p.close(ErrClosed) }

// Finish waits for the end of input, answers every request received, and writes it all out.
func (p *Peer) Finish() {
	<-p.ended
	p.replies.Wait()
	p.Close()
	<-p.written
}

// Notify sends a notification. It waits only while the other side is far behind.
func (p *Peer) Notify(ctx context.Context, method string, params any) error {
	return p.send(ctx, outgoing{Method: method, Params: params})
}

// Call sends a request and decodes its answer into result, which may be nil.
func (p *Peer) Call(ctx context.Context, method string, params, result any) error {
	request, err := p.Send(ctx, method, params)
	if err != nil {
		return err
	}
	return request.Wait(ctx, result)
}

// Request is a request that has been sent.
type Request struct {
	peer   *Peer
	id     jsonx.Raw
	answer chan answer
}

// Send queues a request, so that whatever is sent next arrives after it. The caller must Wait.
func (p *Peer) Send(ctx context.Context, method string, params any) (*Request, error) {
	r := &Request{peer: p, answer: make(chan answer, 1)}
	p.mu.Lock()
	p.lastID++
	r.id = jsonx.Raw(strconv.Itoa(p.lastID))
	p.calls[key(r.id)] = r.answer
	p.mu.Unlock()
	// A broken pipe is left for Wait to report, after everything the other side said has been read.
	err := p.send(ctx, outgoing{ID: r.id, Method: method, Params: params})
	if err != nil && !errors.Is(err, ErrClosed) {
		p.takeCall(r.id)
		return nil, err
	}
	return r, nil
}

// Cancel asks the other side to give up on the request. It still answers.
func (r *Request) Cancel(ctx context.Context) error {
	return r.peer.Notify(ctx, cancelMethod, cancelParams{r.id})
}

// Wait decodes the answer into result, which may be nil.
func (r *Request) Wait(ctx context.Context, result any) error {
	defer r.peer.takeCall(r.id)
	var a answer
	select {
	case a = <-r.answer:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.peer.ended:
		select {
		case a = <-r.answer: // answered, then exited
		default:
			return r.peer.readErr
		}
	}
	if a.err != nil || result == nil || !present(a.result) {
		return a.err
	}
	return jsonx.Unmarshal(a.result, result)
}

func (p *Peer) takeCall(id jsonx.Raw) chan answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.calls[key(id)]
	delete(p.calls, key(id))
	return waiting
}

// Reject tells the other side that something it sent could not be read as a request.
func (p *Peer) Reject(e *Error) { _ = p.send(p.ctx, response(jsonx.Raw("null"), nil, e)) }

// largeAnswer is the size from which an answer is written out before the next one is encoded.
const largeAnswer = 64 << 10

// parcel is a line on its way out. written, if set, is closed once it has gone.
type parcel struct {
	line    []byte
	written chan struct{}
}

func (p *Peer) send(ctx context.Context, m outgoing) error {
	m.Version = "2.0"
	line, err := jsonx.Marshal(&m)
	if err != nil {
		return err
	}
	next := parcel{line: append(line, '\n')}
	if m.Method == "" && len(line) > largeAnswer {
		next.written = make(chan struct{})
	}
	select {
	case p.outbox <- next:
		if next.written != nil {
			select {
			case <-next.written:
			case <-p.written:
			}
		}
		return nil
	case <-p.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Peer) write(w io.Writer) {
	defer close(p.written)
	defer p.Close()
	out := bufio.NewWriter(w)
	for p.ctx.Err() == nil || len(p.outbox) > 0 {
		select {
		case next := <-p.outbox:
			_, err := out.Write(next.line)
			if err == nil && len(p.outbox) == 0 {
				err = out.Flush()
			}
			if err != nil {
				return
			}
			if next.written != nil {
				close(next.written)
			}
		case <-p.ctx.Done():
		}
	}
}

func (p *Peer) read(r io.Reader) {
	defer close(p.ended)
	defer crash.Recover(&p.readErr)
	lines := Lines{From: r}
	for p.readErr == nil {
		batch, err := lines.Next()
		if errors.Is(err, ErrLineTooLong) {
			p.readErr = err
		} else if err != nil {
			batch = lines.Rest()
			p.readErr = ErrClosed
		}
		var m incoming
		for line := range bytes.Lines(batch) {
			p.handleLine(&m, bytes.TrimSpace(line))
		}
		if p.handler.Drained != nil {
			p.handler.Drained()
		}
	}
}

func (p *Peer) handleLine(m *incoming, line []byte) {
	if len(line) == 0 {
		return
	}
	if m.parse(line) {
		p.dispatch(m)
		return
	}
	// A banner printed without a newline runs into the first message.
	start := bytes.Index(line, []byte(`{"`))
	joined := start > 0 && line[0] != '[' && m.parse(line[start:])
	if joined {
		line = line[:start]
	}
	if p.handler.Noise != nil {
		p.handler.Noise(line)
	}
	if joined {
		p.dispatch(m)
	}
}

func (p *Peer) dispatch(m *incoming) {
	switch {
	case m.Method == "":
		if waiting := p.takeCall(m.ID); waiting != nil {
			waiting <- answer{m.Result, m.failure()}
		}
	case present(m.ID):
		p.serve(m.ID.Clone(), m.Method, m.Params.Clone())
	case m.Method == cancelMethod:
		var target cancelParams
		p.mu.Lock()
		if jsonx.Unmarshal(m.Params, &target) == nil && p.serving[key(target.RequestID)] != nil {
			p.serving[key(target.RequestID)]()
		}
		p.mu.Unlock()
	case p.handler.Notify != nil:
		p.handler.Notify(m.Method, m.Params)
	}
}
