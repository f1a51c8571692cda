package runtime

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"unicode"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// MaxName is the longest session name, in bytes.
const MaxName = 100

// nameRune keeps the characters that are safe in a file name, a branch name and an @mention.
func nameRune(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '-' || r == '_' {
		return r
	}
	return '-'
}

func checkName(name string) error {
	switch {
	case name == "all":
		return fault.Usage.Errorf(`a session cannot be called "all", which addresses every session`).
			Try("choose another name")
	case len(name) > MaxName || strings.HasPrefix(name, "-") || strings.Map(nameRune, name) != name:
		return fault.Usage.Errorf("%q cannot be a session's name", name).
			Try("use up to %d letters, digits, - and _, not starting with -", MaxName)
	}
	return nil
}

func newID() string {
	id := make([]byte, 6)
	_, _ = rand.Read(id)
	return hex.EncodeToString(id)
}

// NameTaken is the failure to open a session under a name that a live one has.
var NameTaken = fault.Kind{Name: "name_taken", Code: 2009, Exit: fault.ExitRefused}

// claimName reserves header.Name among the live sessions of all processes.
func (d *Daemon) claimName(header *sessions.Header, log sessions.Log, endpoint string) (*claim.Claim, error) {
	held, err := claim.Take(d.livePath(header.Name), Live{
		Summary:  header.Summary(sessions.Starting),
		Log:      log,
		Endpoint: endpoint,
	})
	if errors.Is(err, claim.ErrHeld) {
		return nil, NameTaken.Errorf("a live session is already called %s", header.Name).
			Try("choose another name, or prompt that one with `direct %s`, or `close %[1]s`", header.Name)
	}
	return held, err
}

// claimFreshName names the session stem, stem-2, stem-3...: the first that this project has not
// used, and that no live session has.
func (d *Daemon) claimFreshName(header *sessions.Header, stem, endpoint string) (*claim.Claim, error) {
	stem = strings.TrimLeft(strings.Map(nameRune, stem), "-")
	if checkName(stem) != nil || stem == "" || len(stem) > MaxName-10 {
		stem = "session"
	}
	logs, err := d.Logs(header.Project)
	if err != nil {
		return nil, err
	}
	next := 1
	for _, stored := range logs {
		if stored.Name == stem {
			next = max(next, 2)
		} else if suffix, ok := strings.CutPrefix(stored.Name, stem+"-"); ok {
			n, _ := strconv.ParseInt(suffix, 10, 31)
			next = max(next, int(n)+1)
		}
	}
	for ; ; next++ {
		header.Name = stem
		if next > 1 {
			header.Name += "-" + strconv.Itoa(next)
		}
		if held, err := d.claimName(header, d.logPath(header), endpoint); !NameTaken.Is(err) {
			return held, err
		}
	}
}
