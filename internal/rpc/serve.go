package rpc

import (
	"context"
	"fmt"
	"time"

	"meltemi/internal/crash"
	"meltemi/internal/jsonx"
)

// slotWait is how long a request waits for a slot while no answer is waiting to be read.
const slotWait = time.Second

// serve runs in the read loop, and answers from a goroutine of its own.
func (p *Peer) serve(id jsonx.Raw, method string, params jsonx.Raw) {
	if !p.takeSlot() {
		p.answer(id, nil, &Error{
			Code:    CodeInvalidRequest,
			Message: fmt.Sprintf("%d calls are running on this connection, which is the limit", p.handler.MaxCalls),
		})
		return
	}
	ctx, cancel := context.WithCancel(p.ctx)
	p.mu.Lock()
	p.serving[key(id)] = cancel
	p.mu.Unlock()

	reply := Fail(NoMethod(method))
	if p.handler.Request != nil {
		reply = p.handler.Request(ctx, method, params)
	}
	p.replies.Go(func() {
		defer p.freeSlot()
		defer cancel()
		result, err := reply.guarded()
		p.mu.Lock()
		delete(p.serving, key(id))
		p.mu.Unlock()
		p.answer(id, result, err)
	})
}

func (reply Reply) guarded() (result any, err error) {
	defer crash.Recover(&err)
	return reply()
}

func (p *Peer) answer(id jsonx.Raw, result any, err error) {
	p.answering.Lock()
	defer p.answering.Unlock()
	unencoded := crash.Guard(func() error { return p.send(p.ctx, response(id, result, err)) })
	if unencoded != nil {
		_ = p.send(p.ctx, response(id, nil, unencoded))
	}
}

// takeSlot waits for one of the MaxCalls slots, and reports whether it got one. While answers are unread it
// keeps waiting, which slows the sender down. If the calls are still running it gives up after slotWait, since
// the sender's next message may be the one that lets them end.
func (p *Peer) takeSlot() bool {
	if p.handler.MaxCalls == 0 {
		return true
	}
	select {
	case p.slots <- struct{}{}:
		p.saturated = false
		return true
	default:
	}
	for !p.saturated {
		select {
		case p.slots <- struct{}{}:
			return true
		case <-p.ctx.Done():
			return false
		case <-time.After(slotWait):
			p.saturated = !p.answerWaits()
		}
	}
	return false
}

// answerWaits reports whether some call has finished, and only its answer is still to be read.
func (p *Peer) answerWaits() bool {
	if !p.answering.TryLock() {
		return true
	}
	p.answering.Unlock()
	return false
}

func (p *Peer) freeSlot() {
	if p.handler.MaxCalls > 0 {
		<-p.slots
	}
}
