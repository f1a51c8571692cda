package store

import (
	"slices"

	"meltemi/internal/claim"
	"meltemi/sessions"
)

// NextRequestID numbers requests across all processes, so that `allow 7` means one request from any terminal.
func (s *Store) NextRequestID() (id int, err error) {
	err = claim.Update(s.InData("requests"), &id, func() { id++ })
	return id, err
}

// Pending lists the requests that wait for a person, in every process. Those from outside the
// project at root say where they are from.
func (s *Store) Pending(root string) ([]sessions.Request, error) {
	live, err := s.Live()
	var pending []sessions.Request
	for _, session := range live {
		if len(session.Pending) == 0 {
			continue
		}
		_, err := session.Log.EachFrom(session.PendingFrom, func(r *sessions.Record) {
			if r.Type == sessions.RecordRequest && slices.Contains(session.Pending, r.Request.ID) {
				pending = append(pending, r.Request.SeenFrom(root, session.Project))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(pending, func(a, b sessions.Request) int { return a.ID - b.ID })
	return pending, err
}

// Asker returns the log of the session on which request id waits.
func (s *Store) Asker(id int) (sessions.Log, error) {
	live, err := s.Live()
	if err != nil {
		return "", err
	}
	for _, session := range live {
		if slices.Contains(session.Pending, id) {
			return session.Log, nil
		}
	}
	return "", sessions.NotPending(id)
}
