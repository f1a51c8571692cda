package runtime

import (
	"context"
	"fmt"
	"slices"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/sessions"
)

// nextRequestID numbers requests across all processes, so that `allow 7` means one request from any terminal.
func (d *Daemon) nextRequestID() (int, error) {
	counter, err := claim.Wait(d.Paths.InData("requests"))
	if err != nil {
		return 0, err
	}
	defer claim.Close(counter) //nolint:errcheck // the write below is checked
	var id int
	_, _ = fmt.Fscan(counter, &id) // a new counter is empty
	id++
	_, err = counter.WriteAt(fmt.Appendf(nil, "%d\n", id), 0)
	return id, err
}

// Pending lists the requests that wait for a person, in every process. It reads the logs, so a
// suspended owner cannot hold it up.
func (d *Daemon) Pending() ([]sessions.Request, error) {
	live, err := d.Live()
	var pending []sessions.Request
	for _, session := range live {
		if len(session.Pending) == 0 {
			continue
		}
		if err := session.Log.Each(func(r *sessions.Record) {
			if r.Type == sessions.RecordRequest && slices.Contains(session.Pending, r.Request.ID) {
				pending = append(pending, *r.Request)
			}
		}); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(pending, func(a, b sessions.Request) int { return a.ID - b.ID })
	return pending, err
}

// Asker finds the session on which request id waits.
func (d *Daemon) Asker(id int) (Found, error) {
	live, err := d.Live()
	if err != nil {
		return Found{}, err
	}
	for _, session := range live {
		if slices.Contains(session.Pending, id) {
			return d.At(session.Log)
		}
	}
	return Found{}, sessions.NotPending(id)
}

// methodOffer asks a shell to show a request from another process. The call lasts as long as the request waits.
const methodOffer = "meltemi/offer"

// offerToShells keeps a request waiting for as long as any shell shows it, including one opened later.
func (d *Daemon) offerToShells(ctx context.Context, s *sessions.Session, r sessions.Request) {
	offered := map[string]bool{}
	for ctx.Err() == nil {
		processes, _ := d.Processes()
		for _, p := range processes {
			if p.Role == RoleShell && !offered[p.Endpoint] {
				offered[p.Endpoint] = true
				go func() {
					defer s.Attend()()
					_ = Forward(&Caller{Context: ctx, Dir: d.Paths.Data}, p.Endpoint, methodOffer, r, nil)
				}()
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (d *Daemon) takeOffer(ctx context.Context, params jsonx.Raw) (any, error) {
	var r sessions.Request
	if d.OnOffer == nil || jsonx.Unmarshal(params, &r) != nil {
		return nil, rpc.NoMethod(methodOffer)
	}
	d.OnOffer(ctx, r)
	return nil, nil
}
