package commands

import (
	"time"

	"meltemi/runtime"
)

// SessionArg is embedded first in the parameters of a verb that acts on one session.
type SessionArg struct {
	Session string `json:"session" arg:"SESSION" help:"a name or an id prefix" complete:"session"`
}

func (a *SessionArg) ref() *string { return &a.Session }

type namesSession[P any] interface {
	*P
	ref() *string
}

// onSession makes a verb's run function from one that is given its session. It runs in this process.
func onSession[P any, PP namesSession[P], R any](
	run func(*Call, runtime.Found, P) (R, error),
) func(*Call, P) (R, error) {
	return func(c *Call, p P) (none R, err error) {
		found, err := c.Daemon.Find(c.Dir, *PP(&p).ref())
		if err != nil {
			return none, err
		}
		return run(c, found, p)
	}
}

// atOwner is onSession for a verb that needs a live session itself: it runs in the process that owns
// the session, or here if none does. So run sees either found.Local or found.Ended.
func atOwner[P any, PP namesSession[P], R any](run func(*Call, runtime.Found, P) (R, error)) func(*Call, P) (R, error) {
	return onSession[P, PP](func(c *Call, found runtime.Found, p P) (R, error) {
		*PP(&p).ref() = found.Header.ID
		return viaOwner(c, found, p, run)
	})
}

// viaOwner runs the current verb where found lives. An owner that is just leaving, or just arriving, is tried again.
func viaOwner[P, R any](
	c *Call, found runtime.Found, p P, run func(*Call, runtime.Found, P) (R, error),
) (result R, err error) {
	const patience = 10 * time.Second
	for pause, began := time.Millisecond, time.Now(); ; pause = min(4*pause, 250*time.Millisecond) {
		switch {
		case c.Forwarded && found.Local == nil && c.Conn != nil:
			return result, errOwnerLeft
		case found.Owner != "":
			err = runtime.Forward(&c.Caller, found.Owner, c.Verb.Name, p, &result)
		default:
			result, err = run(c, found, p)
		}
		if !runtime.Unreachable.Is(err) || c.Forwarded || time.Since(began) > patience {
			return result, err
		}
		time.Sleep(pause)
		found, err = c.Daemon.At(found.Log)
		if err != nil {
			return result, err
		}
	}
}

var errOwnerLeft = runtime.Unreachable.Errorf("the session has just left its owner").Try("run the command again")
